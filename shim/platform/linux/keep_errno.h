#pragma once

#include <pthread.h>

#include <cerrno>

namespace gpushim::platform {

// Held around the shim's own system calls. It puts errno back, and holds off cancellation: a thread
// that was cancelled in one of them would leave the shim's locks held for ever.
class KeepErrno {
 public:
  KeepErrno() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() {
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = saved_;
  }

 private:
  int saved_ = errno;
  int cancel_state_ = 0;
};

}  // namespace gpushim::platform
