// Kernels for tests that run on both the simulator and a real GPU. Each ends by itself.
#pragma once

namespace test_kernels {

// The first three take no parameters.
inline constexpr char kNoOp[] = "no_op";
inline constexpr char kIllegalAddress[] = "illegal_address";
inline constexpr char kDeviceAssert[] = "device_assert";
// Takes one 64-bit parameter: the nanoseconds to spin for, cut to one second.
inline constexpr char kSpin[] = "spin";

// The simulator runs no code. With this as CUDASIM_FAULT, it faults where a GPU would.
inline constexpr char kSimulatedFaults[] =
    "kernel=illegal_address,code=700;kernel=device_assert,code=710";

inline constexpr char kPtx[] = R"(
.version 6.3
.target sm_75
.address_size 64

.extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line,
                           .param .b64 function, .param .b64 char_size);
.global .align 1 .b8 assert_text[5] = {116, 101, 115, 116, 0};

.visible .entry no_op() {
  ret;
}

.visible .entry illegal_address() {
  .reg .b64 %address;
  mov.u64 %address, 16;
  st.volatile.global.u64 [%address], %address;
  ret;
}

.visible .entry device_assert() {
  .reg .b64 %text;
  cvta.global.u64 %text, assert_text;
  {
    .param .b64 message;
    .param .b64 file;
    .param .b32 line;
    .param .b64 function;
    .param .b64 char_size;
    st.param.b64 [message], %text;
    st.param.b64 [file], %text;
    st.param.b32 [line], 1;
    st.param.b64 [function], %text;
    st.param.b64 [char_size], 1;
    call.uni __assertfail, (message, file, line, function, char_size);
  }
  ret;
}

.visible .entry spin(.param .u64 nanoseconds) {
  .reg .b64 %length, %start, %elapsed;
  .reg .pred %again;
  ld.param.u64 %length, [nanoseconds];
  min.u64 %length, %length, 1000000000;
  mov.u64 %start, %globaltimer;
poll:
  mov.u64 %elapsed, %globaltimer;
  sub.u64 %elapsed, %elapsed, %start;
  setp.lt.u64 %again, %elapsed, %length;
  @%again bra poll;
  ret;
}
)";

}  // namespace test_kernels
