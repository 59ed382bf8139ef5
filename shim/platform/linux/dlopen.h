#pragma once

namespace gpushim::platform {

// Call before passing on any other call of the program's to the loader. It shows that the thread's
// last dlopen has returned, and that the next dlerror is no longer about that.
void forget_last_dlopen();

}  // namespace gpushim::platform
