//! Turns the panic of a library, which some damage and some unknown types cause, into a problem with the file.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::Once;

use crate::Problem;

thread_local!(static GUARDED: Cell<bool> = const { Cell::new(false) });

/// Calls `read`. A panic in it prints nothing; all others still go to the hook that was there before.
pub(super) fn guarded<T>(read: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let before = take_hook();
        set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                before(panic);
            }
        }));
    });
    let outer = GUARDED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(read));
    GUARDED.set(outer);
    result.map_err(|_| Problem::new("the file is damaged, or holds what cannot be read", "save it as CSV"))?
}
