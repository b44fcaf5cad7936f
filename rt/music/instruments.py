"""What General MIDI's programs are called, as names for parts."""

DRUMS = "drums"
PROGRAM_NAMES = """
    piano piano piano piano electric_piano electric_piano harpsichord clavinet
    celesta glockenspiel music_box vibraphone marimba xylophone tubular_bells dulcimer
    organ organ organ organ reed_organ accordion harmonica bandoneon
    guitar guitar electric_guitar electric_guitar electric_guitar electric_guitar electric_guitar electric_guitar
    bass bass bass bass bass bass synth_bass synth_bass
    violin viola cello double_bass strings strings harp timpani
    strings strings synth_strings synth_strings choir voice synth_voice orchestra_hit
    trumpet trombone tuba trumpet horn brass synth_brass synth_brass
    soprano_sax alto_sax tenor_sax baritone_sax oboe english_horn bassoon clarinet
    piccolo flute recorder pan_flute bottle shakuhachi whistle ocarina
    lead lead lead lead lead lead lead lead
    pad pad pad pad pad pad pad pad
    synth synth synth synth synth synth synth synth
    sitar banjo shamisen koto kalimba bagpipe fiddle shehnai
    bell agogo steel_drums woodblock taiko tom synth_drum cymbal
    effects effects effects effects effects effects effects effects
""".split()  # noqa: SIM905 - A row for each family of eight.
