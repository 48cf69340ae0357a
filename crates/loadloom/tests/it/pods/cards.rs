//! GPUs as cards.

use crate::support::{run, starts};

#[test]
fn what_is_left_of_two_cards_does_not_add_up() {
    // Each card has 0.4 left, so `c` waits though 0.8 is free, and `d` does not.
    let replay = run("id,work,gpus\na,10,0.6\nb,20,0.6\nc,5,0.6\nd,30,0.4", "cores,gpus\n8,2", "first-fit");
    assert_eq!(starts(&replay), [0.0, 0.0, 10.0, 0.0]);
    assert!((replay.metrics().stranded_gpus.unwrap() - 0.4).abs() < 1e-9);
}

#[test]
fn parts_fill_one_card_first_and_a_whole_gpu_needs_an_untouched_one() {
    let tasks = "id,work,gpus\na,10,0.3\nb,20,0.3\nc,30,1\nd,5,1\ne,5,0.4";
    assert_eq!(starts(&run(tasks, "cores,gpus\n8,2", "first-fit")), [0.0, 0.0, 0.0, 20.0, 0.0]);
}
