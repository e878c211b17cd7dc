use std::collections::HashSet;

use ferroflow_core::graph::Port;
use ferroflow_core::kernel::{Callable, Context, Environment};
use ferroflow_pool::Pool;
use ferroflow_tensor::Tensor;

use super::*;
use crate::bind::recorder::record;
use crate::bind::{Binding, BindingKey};
use crate::exec::Action;
use crate::plan::testing::{TestGraph, compiler};

fn run_on_three_threads() -> Arc<Run> {
    Run::new(Environment::new(Arc::new(Pool::new(3)), None), None, None)
}

fn matrix(rows: usize, first: f32) -> Tensor {
    let values = (0..).map(|index| first + index as f32 / 8.0);
    Tensor::from_iter([rows, 2], values).unwrap()
}

/// Thirty ops on earlier values, with fused ones, views and shapes among them.
fn random_graph(seed: u64) -> TestGraph {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut graph = TestGraph::default();
    let mut values = vec![graph.argument()];
    for _ in 0..30 {
        let x = values[rng.usize(..values.len())];
        let y = values[rng.usize(..values.len())];
        let value = match rng.u8(..5) {
            0 => graph.op("Softmax", &[x]),
            1 => graph.op("Tanh", &[x]),
            2 => graph.op("AddV2", &[x, y]),
            3 => {
                let shape = graph.op("Shape", &[y]);
                graph.op("Reshape", &[x, shape])
            }
            _ => {
                let axis = graph.ints(&[0]);
                graph.op("ReverseV2", &[x, axis])
            }
        };
        values.push(value);
    }
    let results: Vec<Port> = values.into_iter().skip(1).step_by(2).collect();
    graph.ir.results = results;
    graph
}

/// A binding for this input, with the forks that it would settle on if every step were slow.
fn forked_binding(plan: &Plan, input: Tensor, run: &Arc<Run>) -> Result<Binding> {
    let mut frame = plan.frame();
    frame.set_argument(0, Some(input));
    let key = BindingKey {
        shapes: 0,
        weights: 0,
    };
    let binding = record(plan, key, &[], frame.memory(), run)?;
    let ((), mut timing) = Timing::of(|| {});
    timing.time = Duration::from_millis(1);
    let timings = vec![timing; binding.instructions.len()];
    let forks = Fork::find_all(&binding.instructions, &timings, plan, 3)?;
    for fork in &forks {
        fork.trial.verdict.get_or_init(|| Way::SideBySide);
    }
    binding.forks.get_or_init(|| forks);
    Ok(binding)
}

#[test]
fn lanes_give_the_bits_of_the_plain_steps_also_past_a_failed_guard() -> Result<()> {
    let run = run_on_three_threads();
    let compiler = compiler();
    let mut fork_count = 0;
    for seed in 0..100 {
        let plan = compiler.compile(random_graph(seed).ir)?;
        let binding = forked_binding(&plan, matrix(3, 0.0), &run)?;
        fork_count += binding.forks.get().map_or(0, |forks| forks.len());
        for input in [matrix(3, 1.0), matrix(3, -2.0), matrix(4, 0.5)] {
            let mut plain = plan.frame();
            plain.set_argument(0, Some(input.clone()));
            plan.run_steps(plan.body(), plain.memory(), &run)?;

            let mut forked = plan.frame();
            forked.set_argument(0, Some(input));
            if let Some(index) = binding.run(&plan, forked.memory(), &run)? {
                plan.run_steps(index..plan.steps.len(), forked.memory(), &run)?;
            }
            for index in 0..plan.results.len() {
                let expected = plain.live_result(index)?;
                let actual = forked.live_result(index)?;
                assert_eq!(actual.shape(), expected.shape(), "seed {seed}");
                assert_eq!(actual.bytes()?, expected.bytes()?, "seed {seed}");
            }
        }
    }
    assert!(fork_count >= 100);
    Ok(())
}

#[test]
fn the_error_is_that_of_the_first_step_to_fail() -> Result<()> {
    let run = run_on_three_threads();
    let mut graph = TestGraph::default();
    let x = graph.argument();
    let results = ["MatrixInverse", "Cholesky"].map(|op| graph.op(op, &[x]));
    graph.ir.results = results.into();
    let compiler = compiler();
    let plan = compiler.compile(graph.ir)?;
    let binding = forked_binding(&plan, Tensor::from_iter([1, 1], [4f32])?, &run)?;
    assert_eq!(binding.forks.get().map(|forks| forks.len()), Some(1));

    let mut frame = plan.frame();
    frame.set_argument(0, Some(matrix(3, 0.0)));
    let error = binding.run(&plan, frame.memory(), &run).unwrap_err();
    assert!(error.message().contains("MatrixInverse_1"), "{error}");
    Ok(())
}

#[test]
fn slow_branches_reach_a_worker_by_themselves() -> Result<()> {
    let mut graph = TestGraph::default();
    let x = graph.argument();
    let results = ["Softmax", "LogSoftmax"].map(|op| graph.op(op, &[x]));
    graph.ir.results = results.into();
    let compiler = compiler();
    let mut plan = compiler.compile(graph.ir)?;
    let threads = Arc::new(Mutex::new(HashSet::new()));
    for step in &mut plan.steps {
        let threads = threads.clone();
        let slow = move |cx: &mut Context| {
            threads.lock().insert(std::thread::current().id());
            std::thread::sleep(Duration::from_millis(30));
            cx.set_output(0, cx.input(0).clone())
        };
        step.action = Action::Kernel {
            kernel: Arc::new(slow),
            names_errors: false,
        };
    }

    let run = run_on_three_threads();
    for _ in 0..3 + 2 * TRIAL_RUNS {
        Callable::call(&plan, &run, vec![matrix(1, 0.0)])?;
    }
    assert!(threads.lock().len() > 1);
    Ok(())
}

#[test]
fn a_trial_settles_on_side_by_side_only_for_a_clear_win() {
    for (micros, expected) in [(600, Way::SideBySide), (950, Way::InOrder)] {
        let trial = Trial::default();
        for round in 0..2 * TRIAL_RUNS {
            assert!(trial.verdict.get().is_none());
            let way = trial.next_way();
            let usual = if way == Way::InOrder { 1000 } else { micros };
            // One run that was preempted does not count.
            let delay = if round == 0 { 9000 } else { 0 };
            trial.note(way, Duration::from_micros(usual + delay));
        }
        assert_eq!([trial.next_way(), trial.next_way()], [expected; 2]);
    }
}
