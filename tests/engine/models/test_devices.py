"""What can be known about accelerators without one."""

import os
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

import downselect as ds
from downselect.models import devices, ensemble, gaussian, thresholds, training
from downselect.models.graphconv import GraphConv
from downselect.models.network import Network
from downselect.models.packing import Items, Ragged, pack
from downselect.models.targets import NUMBERS

OUTPUTS = len(thresholds.THRESHOLDS) + NUMBERS
EMPTY = ds.History.of(np.zeros(0, int), np.zeros(0))


def setup_for(pool, **options):
    return ensemble.Ensemble(**options).setup(pool, EMPTY, Items(OUTPUTS), ensemble.loss)


def lowered(program, platform, *arguments):
    """The program's text, traced afresh, as JAX would otherwise reuse its trace for the CPU."""
    fresh = devices.Program(program.__wrapped__).jitted
    return jax.export.export(fresh, platforms=[platform])(*arguments).mlir_module()


def assert_full_precision(text):
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products and all("precision = [HIGHEST, HIGHEST]" in each for each in products)


@pytest.mark.parametrize(("platform", "model"), [("cuda", "default"), ("tpu", "paper")])
def test_training_and_scoring_lower_in_full_precision(graphs, monkeypatch, platform, model):
    monkeypatch.setattr(devices, "accelerated", lambda: True)
    pool, rows = ds.Pool(graphs(40)), np.arange(40)
    recipe, inputs, shape = GraphConv().setup(pool) if model == "paper" else setup_for(pool)
    stack = next(pack(inputs, rows, shape, 4))
    labels = np.zeros(40, np.int32) if model == "paper" else np.zeros((40, OUTPUTS), np.float32)
    steps = training.Steps.of(stack, Ragged(pool.layout, rows).slotted(Items(labels), stack), 1.0)
    fresh = training.start(recipe, 0)
    for program, *arguments in (
        (training.train_stack, fresh, steps, inputs.scales, 4, 0),
        (training.apply_stack, fresh.weights, stack.graphs, inputs.scales),
    ):
        text = lowered(program, platform, recipe, *arguments)
        assert "stablehlo.while" in text
        assert_full_precision(text)
    assert jax.config.jax_default_matmul_precision is None
    assert "HIGHEST" not in jax.jit(lambda x: x @ x).lower(np.eye(2)).as_text()


def test_an_accelerators_program_scores_as_the_cpus_does(graphs, monkeypatch):
    """Its members are vectorised, and XLA is asked for deterministic operations."""
    recipe, inputs, shape = setup_for(ds.Pool(graphs(40)))
    stack = next(pack(inputs, np.arange(40), shape, 2))
    arguments = recipe, training.start(recipe, 0).weights, stack.graphs, inputs.scales
    expected = training.apply_stack(*arguments).graphs
    monkeypatch.setattr(devices, "accelerated", lambda: True)
    program = devices.Program(training.apply_stack.__wrapped__)
    assert program(*arguments).graphs == pytest.approx(np.array(expected), abs=1e-5)
    around = jax.jit(lambda: program(*arguments))
    with pytest.raises(ValueError, match="'xla_gpu_deterministic_ops': True"):
        around()  # JAX names a program's options when it refuses to nest it


def test_the_gaussian_process_gives_the_same_on_a_device(graphs, monkeypatch):
    pool, rows = ds.Pool(graphs(150)), np.arange(150)
    task = 0, {}, pool, ds.History.of(rows[:70], np.sin(rows[:70])), rows[70:]
    expected = ds.GaussianProcess().score(*task)
    program, calls = devices.evaluate, []
    monkeypatch.setattr(devices, "evaluate", lambda *each: calls.append(each) or program(*each))
    monkeypatch.setattr(gaussian, "ACCELERATED_ENTRIES", 0)
    monkeypatch.setattr(gaussian, "_ACCELERATOR_ROWS", 30)
    assert (ds.GaussianProcess().score(*task).mean == expected.mean).all() and not calls

    monkeypatch.setattr(devices, "accelerated", lambda: True)
    found = ds.GaussianProcess().score(*task)
    assert len(calls) == 3
    assert found.mean == pytest.approx(expected.mean, abs=1e-3)
    assert found.spread == pytest.approx(expected.spread, abs=1e-3)
    assert_full_precision(lowered(program, "cuda", *calls[0]))


def test_a_gpu_starts_without_preallocating_unless_the_user_says():
    """A stand-in backend notes the options that JAX would give its CUDA plug-in."""
    script = """if True:
        import os, jax, jax.extend
        from jax._src import xla_bridge
        from jaxlib import xla_client

        def card():
            options = xla_client.generate_pjrt_gpu_plugin_options()
            seen.append((options | xla_bridge._options_from_jax_configs("cuda")).get("preallocate"))
            assert dict(os.environ) == environment  # an evaluator may be starting now

        def started():
            jax.extend.backend.clear_backends()
            devices.local.cache_clear()
            devices.local()
            assert jax.config.values == settings
            return seen.pop()

        jax.extend.backend.register_backend_factory("card", card, fail_quietly=True)
        import flax.nnx, optax
        seen, environment, settings = [], dict(os.environ), dict(jax.config.values)
        import downselect as ds
        from downselect.models import devices
        ds.Likeliest()
        assert not seen
        assert started() is False
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "true"
        environment = dict(os.environ)
        assert started() is True"""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("XLA_", "JAX_PLATF"))}
    subprocess.run([sys.executable, "-c", script], env=inherited, check=True)


def test_scoring_is_shared_out_over_several_devices(graphs, tmp_path):
    (pool := ds.Pool(graphs(1200))).save(tmp_path / "pool.npz")
    script = f"""if True:
        import numpy as np, downselect as ds
        from downselect.models import ensemble, packing, training
        pool, rows = ds.Pool.load("pool.npz"), np.arange(1200)
        task = ds.History.of(rows, rows), packing.Items({OUTPUTS}), ensemble.loss
        recipe, inputs, shape = setup = ensemble.Ensemble().setup(pool, *task)
        weights = training.start(recipe, 0).weights
        stack = next(packing.pack(inputs, rows, shape, 64))
        outputs = training.apply_stack(recipe, weights, stack.graphs, inputs.scales).graphs
        assert [len(shard.data) for shard in outputs.addressable_shards] == [16] * 4
        np.save("scores", training.apply(setup, weights, rows).graphs)"""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    setup = setup_for(pool)
    alone = training.apply(setup, training.start(setup.recipe, 0).weights, np.arange(1200)).graphs
    assert np.load(tmp_path / "scores.npy") == pytest.approx(alone, abs=1e-4)


def test_a_plain_network_shares_programs_and_still_sees_only_plain_inputs(graphs):
    class Narrow(Network):
        """Any other class gets arrays of just the plain inputs."""

    pool, rows = ds.Pool(graphs(40)), np.arange(40)
    wide, narrow = (setup_for(pool, structural=False, network=each) for each in (Network, Narrow))
    assert wide.recipe == setup_for(pool).recipe
    weights, widths = training.start(wide.recipe, 0).weights, narrow.recipe.widths
    assert widths.graphs < wide.recipe.widths.graphs
    cut = {"embed_nodes": widths.nodes, "embed_graphs": widths.graphs}
    fewer = {name: array[:, : cut.get(name)] for name, array in weights.items()}
    expected = training.apply(narrow, fewer, rows).graphs
    assert training.apply(wide, weights, rows).graphs == pytest.approx(expected, abs=1e-5)
