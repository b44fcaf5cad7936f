"""The parts of CLAP 1.2 that the main thread reads and calls."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int64,
    c_uint32,
    c_uint64,
    c_void_p,
)

VERSION = 1, 2, 0
IS_STEPPED, IS_READONLY = 1, 1 << 3
IS_MAIN = 1
CLAP_DIALECT, MIDI_DIALECT = 1, 2

Name = c_char * 256
Transfer = CFUNCTYPE(c_int64, c_void_p, c_void_p, c_uint64)


class Descriptor(Structure):
    _fields_ = (("version", c_uint32 * 3), ("id", c_char_p), ("name", c_char_p))


class Plugin(Structure):
    _fields_ = (
        ("descriptor", POINTER(Descriptor)),
        ("data", c_void_p),
        ("init", CFUNCTYPE(c_bool, c_void_p)),
        ("destroy", CFUNCTYPE(None, c_void_p)),
        ("activate", CFUNCTYPE(c_bool, c_void_p, c_double, c_uint32, c_uint32)),
        ("deactivate", CFUNCTYPE(None, c_void_p)),
        ("start_processing", c_void_p),
        ("stop_processing", CFUNCTYPE(None, c_void_p)),
        ("reset", c_void_p),
        ("process", c_void_p),
        ("get_extension", CFUNCTYPE(c_void_p, c_void_p, c_char_p)),
        ("on_main_thread", CFUNCTYPE(None, c_void_p)),
    )


class Factory(Structure):
    _fields_ = (
        ("count", CFUNCTYPE(c_uint32, c_void_p)),
        ("descriptor", CFUNCTYPE(POINTER(Descriptor), c_void_p, c_uint32)),
        ("create", CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_char_p)),
    )


class EntryPoint(Structure):
    _fields_ = (
        ("version", c_uint32 * 3),
        ("init", CFUNCTYPE(c_bool, c_char_p)),
        ("deinit", CFUNCTYPE(None)),
        ("get_factory", CFUNCTYPE(c_void_p, c_char_p)),
    )


class ParameterInfo(Structure):
    _fields_ = (
        ("id", c_uint32),
        ("flags", c_uint32),
        ("cookie", c_void_p),
        ("name", Name),
        ("module", c_char * 1024),
        ("low", c_double),
        ("high", c_double),
        ("default", c_double),
    )


class Parameters(Structure):
    _fields_ = (
        ("count", CFUNCTYPE(c_uint32, c_void_p)),
        ("get_info", CFUNCTYPE(c_bool, c_void_p, c_uint32, POINTER(ParameterInfo))),
        ("get_value", CFUNCTYPE(c_bool, c_void_p, c_uint32, POINTER(c_double))),
        ("value_to_text", CFUNCTYPE(c_bool, c_void_p, c_uint32, c_double, c_char_p, c_uint32)),
        ("text_to_value", CFUNCTYPE(c_bool, c_void_p, c_uint32, c_char_p, POINTER(c_double))),
        ("flush", CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)),
    )


class Ports(Structure):
    """The extensions for audio ports and for note ports have this one shape."""

    _fields_ = (
        ("count", CFUNCTYPE(c_uint32, c_void_p, c_bool)),
        ("get", CFUNCTYPE(c_bool, c_void_p, c_uint32, c_bool, c_void_p)),
    )


class AudioPortInfo(Structure):
    _fields_ = (
        ("id", c_uint32),
        ("name", Name),
        ("flags", c_uint32),
        ("channels", c_uint32),
        ("type", c_char_p),
        ("in_place_pair", c_uint32),
    )


class NotePortInfo(Structure):
    _fields_ = (("id", c_uint32), ("dialects", c_uint32), ("preferred_dialect", c_uint32), ("name", Name))


class Latency(Structure):
    _fields_ = (("get", CFUNCTYPE(c_uint32, c_void_p)),)


class Stream(Structure):
    _fields_ = (("context", c_void_p), ("transfer", Transfer))


class State(Structure):
    _fields_ = (
        ("save", CFUNCTYPE(c_bool, c_void_p, POINTER(Stream))),
        ("load", CFUNCTYPE(c_bool, c_void_p, POINTER(Stream))),
    )
