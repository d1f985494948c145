#include "base/interrupt.h"

#include "base/base.h"
#include "weft/config.h"

static _Atomic(weft_interrupt_hook *) interrupt_hook;

void weft_set_interrupt_hook(weft_interrupt_hook *hook) { interrupt_hook = hook; }

weft_status poll_interrupt(void) {
    enum { PERIOD_MILLISECONDS = 50 };
    IN_STANDARD_FLOAT_MODE;
    static _Thread_local double due;
    weft_interrupt_hook *hook = interrupt_hook;
    if (!hook || clock_milliseconds() < due) return WEFT_OK;
    weft_status status = hook();
    due = clock_milliseconds() + PERIOD_MILLISECONDS;
    return status;
}
