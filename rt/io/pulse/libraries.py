"""The functions of libpulse and libpipewire that we call."""

import ctypes
import functools
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from typing import TYPE_CHECKING, Any

from sordino.rt.base.errors import SordinoError

if TYPE_CHECKING:  # The keeper starts sooner without NumPy.
    from sordino.kernels.jit import Struct

PULSE = {  # The result, then the arguments.
    "pa_mainloop_new": (c_void_p,),
    "pa_mainloop_get_api": (c_void_p, c_void_p),
    "pa_mainloop_prepare": (c_int, c_void_p, c_int),
    "pa_mainloop_poll": (c_int, c_void_p),
    "pa_mainloop_dispatch": (c_int, c_void_p),
    "pa_mainloop_wakeup": (None, c_void_p),
    "pa_mainloop_free": (None, c_void_p),
    "pa_context_new": (c_void_p, c_void_p, c_char_p),
    "pa_context_connect": (c_int, c_void_p, c_char_p, c_int, c_void_p),
    "pa_context_get_state": (c_int, c_void_p),
    "pa_context_errno": (c_int, c_void_p),
    "pa_context_disconnect": (None, c_void_p),
    "pa_context_unref": (None, c_void_p),
    "pa_context_set_subscribe_callback": (None, c_void_p, c_void_p, c_void_p),
    "pa_context_subscribe": (c_void_p, c_void_p, c_int, c_void_p, c_void_p),
    "pa_context_get_server_info": (c_void_p, c_void_p, c_void_p, c_void_p),
    "pa_context_get_source_info_list": (c_void_p, c_void_p, c_void_p, c_void_p),
    "pa_context_get_source_output_info_list": (c_void_p, c_void_p, c_void_p, c_void_p),
    "pa_context_load_module": (c_void_p, c_void_p, c_char_p, c_char_p, c_void_p, c_void_p),
    "pa_context_unload_module": (c_void_p, c_void_p, c_uint32, c_void_p, c_void_p),
    "pa_context_set_source_mute_by_name": (c_void_p, c_void_p, c_char_p, c_int, c_void_p, c_void_p),
    "pa_operation_get_state": (c_int, c_void_p),
    "pa_operation_cancel": (None, c_void_p),
    "pa_operation_unref": (None, c_void_p),
    "pa_proplist_gets": (c_char_p, c_void_p, c_char_p),
    "pa_strerror": (c_char_p, c_int),
    "pa_stream_new": (c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
    "pa_stream_connect_record": (c_int, c_void_p, c_char_p, c_void_p, c_int),
    "pa_stream_get_state": (c_int, c_void_p),
    "pa_stream_get_device_index": (c_uint32, c_void_p),
    "pa_stream_get_device_name": (c_char_p, c_void_p),
    "pa_stream_unref": (None, c_void_p),
}
PIPEWIRE = {
    "pw_init": (None, c_void_p, c_void_p),
    "pw_get_library_version": (c_char_p,),
    "pw_thread_loop_new": (c_void_p, c_char_p, c_void_p),
    "pw_thread_loop_get_loop": (c_void_p, c_void_p),
    "pw_thread_loop_start": (c_int, c_void_p),
    "pw_thread_loop_stop": (None, c_void_p),
    "pw_thread_loop_destroy": (None, c_void_p),
    "pw_properties_new_string": (c_void_p, c_char_p),
    "pw_thread_loop_lock": (None, c_void_p),
    "pw_thread_loop_unlock": (None, c_void_p),
    "pw_context_new": (c_void_p, c_void_p, c_void_p, c_size_t),
    "pw_context_connect": (c_void_p, c_void_p, c_void_p, c_size_t),
    "pw_context_destroy": (None, c_void_p),
    "pw_stream_new": (c_void_p, c_void_p, c_char_p, c_void_p),
    "pw_stream_add_listener": (None, c_void_p, c_void_p, c_void_p, c_void_p),
    "pw_stream_set_active": (c_int, c_void_p, c_bool),
    "pw_stream_connect": (c_int, c_void_p, c_int, c_uint32, c_int, c_void_p, c_uint32),
    "pw_stream_get_state": (c_int, c_void_p, c_void_p),
    "pw_stream_destroy": (None, c_void_p),
}


@functools.cache
def libpulse() -> ctypes.CDLL:
    return _load("libpulse.so.0", PULSE)


@functools.cache
def libpipewire() -> ctypes.CDLL:
    library = _load("libpipewire-0.3.so.0", PIPEWIRE)
    library.pw_init(None, None)
    return library


def give_addresses(struct: "Struct", library: ctypes.CDLL, prefix: str) -> None:
    """Point each field with this prefix at the library's function of the same name."""
    for name in struct.fields:
        if name.startswith(prefix):
            setattr(struct, name, ctypes.cast(library[name], c_void_p).value)


def _load(file: str, signatures: dict[str, Any]) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(file)
    except OSError as error:
        raise SordinoError(f"the virtual microphone needs the sound server's own library: {error}") from error
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
