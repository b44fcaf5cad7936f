"""All that compiled code knows of processors and operating systems, as LLVM functions chosen by the target's triple.

numba's output calls them by name and is otherwise the same for every target.
"""

from sordino.kernels.jit.audit import UnsafeCode

_X86_FLOAT_MODE = """
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
define void @sordino.restore_float_mode(i64 %mode) {
  %register = alloca i32
  %low = trunc i64 %mode to i32
  store i32 %low, ptr %register
  call void @llvm.x86.sse.ldmxcsr(ptr %register)
  ret void
}
define i64 @sordino.flush_subnormals() {
  %register = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %register)
  %low = load i32, ptr %register
  %mode = zext i32 %low to i64
  %flushing = or i64 %mode, u0x8040  ; FTZ and DAZ
  call void @sordino.restore_float_mode(i64 %flushing)
  ret i64 %mode
}
"""
_ARM_FLOAT_MODE = """
declare i64 @llvm.aarch64.get.fpcr()
declare void @llvm.aarch64.set.fpcr(i64)
define void @sordino.restore_float_mode(i64 %mode) {
  call void @llvm.aarch64.set.fpcr(i64 %mode)
  ret void
}
define i64 @sordino.flush_subnormals() {
  %mode = call i64 @llvm.aarch64.get.fpcr()
  %flushing = or i64 %mode, u0x1000000  ; FZ
  call void @sordino.restore_float_mode(i64 %flushing)
  ret i64 %mode
}
"""
_POSIX_TIME = """
declare i32 @clock_gettime(i32, ptr)
declare i32 @usleep(i32)
define i64 @sordino.monotonic_ns() {
  %timespec = alloca [2 x i64]
  call i32 @clock_gettime(i32 CLOCK_ID, ptr %timespec)
  %second_word = getelementptr i64, ptr %timespec, i64 1
  %seconds = load i64, ptr %timespec
  %part_ns = load i64, ptr %second_word
  %whole_ns = mul i64 %seconds, 1000000000
  %ns = add i64 %whole_ns, %part_ns
  ret i64 %ns
}
define void @sordino.sleep_us(i32 %us) {
  call i32 @usleep(i32 %us)
  ret void
}
"""
_WINDOWS_TIME = """
declare i32 @QueryPerformanceCounter(ptr)
declare i32 @QueryPerformanceFrequency(ptr)
declare void @Sleep(i32)
define i64 @sordino.monotonic_ns() {
  %word = alloca i64
  call i32 @QueryPerformanceFrequency(ptr %word)
  %rate_hz = load i64, ptr %word
  call i32 @QueryPerformanceCounter(ptr %word)
  %ticks = load i64, ptr %word
  %seconds = udiv i64 %ticks, %rate_hz  ; Apart, since the ticks times 1e9 would overflow.
  %rest = urem i64 %ticks, %rate_hz
  %scaled = mul i64 %rest, 1000000000
  %part_ns = udiv i64 %scaled, %rate_hz
  %whole_ns = mul i64 %seconds, 1000000000
  %ns = add i64 %whole_ns, %part_ns
  ret i64 %ns
}
define void @sordino.sleep_us(i32 %us) {
  %padded = add i32 %us, 999  ; Rounded up, since Sleep(0) would spin.
  %ms = udiv i32 %padded, 1000
  call void @Sleep(i32 %ms)
  ret void
}
"""
FLOAT_MODES = {"x86_64": _X86_FLOAT_MODE, "aarch64": _ARM_FLOAT_MODE, "arm64": _ARM_FLOAT_MODE}
TIMES = {  # Each reads the clock that Python's `time.perf_counter` reads there.
    "linux": _POSIX_TIME.replace("CLOCK_ID", "1"),  # CLOCK_MONOTONIC
    "apple": _POSIX_TIME.replace("CLOCK_ID", "8"),  # CLOCK_UPTIME_RAW
    "windows": _WINDOWS_TIME,
}


def system_assembly(triple: str) -> str:
    processor, *rest = triple.split("-")
    system = next((name for name in rest if name in TIMES), None)
    if processor not in FLOAT_MODES or system is None:
        raise UnsafeCode(f"cannot be compiled for {triple}, only for x86-64 or AArch64 on Linux, macOS or Windows")
    return FLOAT_MODES[processor] + TIMES[system]
