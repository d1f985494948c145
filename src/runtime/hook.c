#include "runtime/hook.h"

_Thread_local thread_tapes tapes_of_thread;
