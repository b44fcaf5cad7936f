"""The part of JACK's C interface that sordino uses."""

import contextlib
import functools
import sys
from typing import Any

import cffi

from sordino.rt.io.device import Unavailable
from sordino.rt.io.jack.callbacks import load_callbacks

AUDIO_TYPE = b"32 bit float mono audio"
MIDI_TYPE = b"8 bit raw midi"
NO_START_SERVER = 0x1
IS_INPUT, IS_OUTPUT, IS_PHYSICAL = 0x1, 0x2, 0x4
# By soname, never by path: `pw-jack` redirects it through the library search path.
SONAME = {"darwin": "libjack.0.dylib", "win32": "libjack64.dll"}.get(sys.platform, "libjack.so.0")

ffi = cffi.FFI()
ffi.cdef("""
    void *jack_client_open(const char *name, int options, int *status, ...);
    int jack_client_close(void *client);
    char *jack_get_client_name(void *client);
    int jack_activate(void *client);
    uint32_t jack_get_sample_rate(void *client);
    uint32_t jack_last_frame_time(void *client);
    uint32_t jack_get_buffer_size(void *client);
    int jack_set_buffer_size(void *client, uint32_t frames);
    int jack_set_process_callback(void *client, void *callback, void *argument);
    int jack_set_latency_callback(void *client, void *callback, void *argument);
    int jack_set_xrun_callback(void *client, void *callback, void *argument);
    int jack_set_sample_rate_callback(void *client, void *callback, void *argument);
    int jack_set_port_connect_callback(void *client, void *callback, void *argument);
    void jack_on_shutdown(void *client, void *callback, void *argument);
    void jack_set_error_function(void *callback);
    void jack_set_info_function(void *callback);
    void *jack_port_register(void *client, const char *name, const char *type, unsigned long flags, unsigned long size);
    const char *jack_port_name(void *port);
    void *jack_port_get_buffer(void *port, uint32_t frames);
    void jack_port_get_latency_range(void *port, int mode, uint32_t *range);
    void jack_port_set_latency_range(void *port, int mode, uint32_t *range);
    int jack_recompute_total_latencies(void *client);
    const char **jack_get_ports(void *client, const char *name_pattern, const char *type_pattern, unsigned long flags);
    int jack_connect(void *client, const char *source, const char *destination);
    const char **jack_port_get_all_connections(void *client, void *port);
    void *jack_port_by_name(void *client, const char *name);
    void *jack_port_by_id(void *client, uint32_t id);
    uint32_t jack_midi_get_event_count(void *buffer);
    uint32_t jack_midi_get_lost_event_count(void *buffer);
    int jack_midi_event_get(void *event, void *buffer, uint32_t index);
    void jack_midi_clear_buffer(void *buffer);
    int jack_midi_event_write(void *buffer, uint32_t frame, const void *data, size_t size);
    int jack_transport_query(void *client, void *position);
    void jack_free(void *memory);
""")


@functools.cache
def library() -> Any:
    with contextlib.suppress(OSError):
        jack: Any = ffi.dlopen(SONAME)
        swallow = pointer(load_callbacks().addresses["on_message"])
        jack.jack_set_error_function(swallow)
        jack.jack_set_info_function(swallow)
        return jack
    raise Unavailable("JACK is not installed (on Debian or Ubuntu: apt install jackd2)")


def take_names(array: Any) -> list[str]:
    """Return the strings of an array that libjack has allocated, and free it."""
    names: list[str] = []
    if array:
        while array[len(names)]:
            names.append(text(array[len(names)]))
        library().jack_free(array)
    return names


def pointer(address: int) -> Any:
    return ffi.cast("void *", address)


def address(c_value: Any) -> int:
    return int(ffi.cast("intptr_t", c_value))


def text(c_string: Any) -> str:
    return str(ffi.string(c_string), errors="surrogateescape")  # type: ignore[arg-type]
