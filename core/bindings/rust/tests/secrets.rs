//! Secrets reach neither the allocator's free memory nor a log.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use lb25519::{ed25519::SigningKey, x25519::PrivateKey};

thread_local! {
    /// How many blocks this thread has freed, and how many of them were not all zero.
    static FREED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

struct Inspector;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Inspector {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is still allocated, and was zeroed at the start.
        let dirty = unsafe { std::slice::from_raw_parts(block, layout.size()) }.iter().any(|&byte| byte != 0);
        let (all, unwiped) = FREED.get();
        FREED.set((all + 1, unwiped + usize::from(dirty)));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Inspector = Inspector;

fn freed_and_unwiped<T>(value: T) -> (usize, usize) {
    FREED.set((0, 0));
    drop(black_box(value));
    FREED.get()
}

#[test]
fn secrets_are_wiped_before_they_are_freed() {
    assert_eq!(freed_and_unwiped(Box::new([7_u8; 32])), (1, 1));

    let (key, signer) = (PrivateKey::generate().unwrap(), SigningKey::generate().unwrap());
    assert_eq!(freed_and_unwiped(key.agree(&key.public_key()).unwrap()), (1, 0));
    assert_eq!(freed_and_unwiped([key.clone(), key]), (2, 0));
    assert_eq!(freed_and_unwiped([signer.clone(), signer]), (4, 0));
}

#[test]
fn debug_shows_no_secret() {
    let key = PrivateKey::from_bytes(&[7; 32]);
    let shown = format!("{:?}", (key.agree(&key.public_key()), key, SigningKey::from_seed(&[7; 32])));
    assert_eq!(shown, "(Ok(SharedSecret(..)), PrivateKey(..), SigningKey { seed: .., expanded: .. })");
}
