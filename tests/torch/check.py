"""libtorch and DLPack, against PyTorch and NumPy. With a GPU, the tests run there."""

import sys
import unittest
import weakref
from pathlib import Path

import numpy as np
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils.cpp_extension import CUDA_HOME, load

HERE = Path(__file__).resolve().parent
CUDA = torch.cuda.is_available()
TYPES = ["bool", "uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]

ROOT = HERE.parents[1]
# For a GPU, the engine and the back end are compiled beside the extension, which is quicker than in it.
CUDA_SOURCES = [ROOT / "cmake/precompiled.cpp", ROOT / "cmake/cuda.cpp"]
CUDA_FLAGS = ["-DWITH_CUDA", "-DPLEAT_PRECOMPILED", "-DPLEAT_CUDA_PRECOMPILED", "-DPLEAT_UNOPTIMISED"]
CUDA_LIBRARIES = ["-lnvrtc", "-lcublasLt", "-Wl,--no-as-needed", "-lnvrtc-builtins", f"-Wl,-rpath,{CUDA_HOME}/lib64"]

pleat = load(
    "pleat_check",
    [str(source) for source in [HERE / "extension.cpp", *(CUDA_SOURCES if CUDA else [])]],
    extra_include_paths=[str(ROOT / "include")],
    extra_cflags=["-std=c++20", "-Wall", "-Wextra", *(CUDA_FLAGS if CUDA else ["-O1", "-Werror"])],
    extra_ldflags=CUDA_LIBRARIES if CUDA else [],
    with_cuda=CUDA,
)
DEVICE = "cuda" if CUDA else "cpu"
torch.set_default_device(DEVICE)
ops = torch.ops.pleat_check


def layer(x, w):
    return (x.unfold(1, w.size(0), 2) * w).sum(-1).tanh()


def pick(x, rows, factor, first, negated):
    chosen = x[rows, first:] * (-factor if negated else factor)
    return chosen, chosen.amax(1).sqrt(), chosen.argmax(1)


def with_gradients(function, *arguments):
    """The results, and the gradients of the sum of the squares of those that have one."""
    results = function(*arguments)
    results = results if isinstance(results, tuple) else (results,)
    loss = sum(y.square().sum() for y in results if y.is_floating_point())
    return *results, *torch.autograd.grad(loss, [x for x in arguments if getattr(x, "requires_grad", False)])


def leaf(*shape, **options):
    return torch.rand(shape, requires_grad=True, **options)


class Offer:
    """A capsule, in the form that NumPy takes."""

    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, **_):
        return self.capsule


class Sharing(unittest.TestCase):
    def test_every_type_is_shared_with_its_strides_and_offset(self):
        for name in TYPES:
            x = torch.arange(42).reshape(6, 7).to(getattr(torch, name))[1::2, 2::3]
            for y in (
                getattr(pleat, f"transpose_{name}")(x),
                torch.from_dlpack(getattr(pleat, f"legacy_{name}")(x.__dlpack__())),
                torch.from_dlpack(getattr(pleat, f"versioned_{name}")(x.__dlpack__(max_version=(1, 0)))),
            ):
                assert_close(y, x.t(), rtol=0, atol=0, check_stride=True)
                self.assertEqual(y.data_ptr(), x.data_ptr())

    def test_rank_0_empty_and_expanded_tensors(self):
        assert_close(pleat.total(torch.tensor(1.5).expand(4)), torch.tensor(6.0))
        assert_close(pleat.total(torch.empty(0)), torch.tensor(0.0))
        assert_close(pleat.transpose_float32(torch.empty(3, 0)), torch.empty(0, 3))

    def test_the_owner_lives_as_long_as_the_view(self):
        for share in (
            lambda array: pleat.transpose_float64(torch.from_numpy(array)),
            lambda array: np.from_dlpack(Offer(pleat.legacy_float64(array.__dlpack__()))),
        ):
            array = np.ones((2, 3))
            owner = weakref.ref(array)
            view = share(array)
            del array
            self.assertIsNotNone(owner())
            del view
            self.assertIsNone(owner())

    def test_numpy_with_negative_strides_and_read_only(self):
        array = np.arange(6, dtype=np.float32).reshape(2, 3)[::-1]
        array.flags.writeable = False
        view = np.from_dlpack(Offer(pleat.read_only(array.__dlpack__(max_version=(1, 0)))))
        self.assertEqual(view.tolist(), [[3, 0], [4, 1], [5, 2]])
        self.assertTrue(np.shares_memory(view, array))
        self.assertFalse(view.flags.writeable)
        with self.assertRaisesRegex(RuntimeError, "read-only"):
            pleat.versioned_float32(array.__dlpack__(max_version=(1, 0)))

    def test_what_cannot_be_shared_is_refused(self):
        for x, message in [
            (torch.ones(2, dtype=torch.int64), "holds int64, not float32"),
            (torch.ones(2, dtype=torch.complex64), "holds ComplexFloat, not float32"),
            (torch.ones(2, 2), "has rank 2, not 1"),
            (torch.ones(2, device="meta"), "meta is neither the CPU nor CUDA"),
            (torch.ones(2).to_sparse(), "not dense"),
            (torch.ones(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
            (torch.autograd.grad((y := leaf(2)).sgn().sum(), y)[0], "zeros that have no memory"),
            (torch.ones(2, requires_grad=True), "requires a gradient"),
            (torch.frombuffer(bytearray(9), dtype=torch.float32, offset=1), "not a multiple of 4"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(RuntimeError, f"^from_torch: .*{message}"):
                pleat.total(x)
        with forward_ad.dual_level(), self.assertRaisesRegex(RuntimeError, "has a tangent"):
            pleat.total(forward_ad.make_dual(torch.ones(2), torch.ones(2)))
        with self.assertRaisesRegex(RuntimeError, "negative strides"):
            pleat.reversed()

    @unittest.skipUnless(CUDA, "there is no GPU")
    def test_work_is_ordered_on_the_current_stream(self):
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.empty(2**24)
            for value in [0, 1] * 50:
                self.assertEqual(pleat.total(x.fill_(value)).item(), value * 2**24)

    @unittest.skipUnless(CUDA, "there is no GPU")
    def test_memory_is_not_reused_while_another_stream_reads_it(self):
        x, side = torch.ones(2**24), torch.cuda.Stream()
        y = pleat.scaled(x, 2)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            total = sum(y.mean() for _ in range(200))
        del y
        pleat.scaled(x, -1)
        torch.cuda.synchronize()
        self.assertEqual(total.item(), 400)

    def test_a_layer_may_not_draw(self):
        with self.assertRaisesRegex(RuntimeError, "cannot draw random numbers"):
            pleat.noisy(torch.ones(4))

    def test_a_bad_index_raises_at_once_and_writes_nothing(self):
        table, output = torch.arange(5.0), torch.zeros(2)
        for call in pleat.lookup, lambda *arguments: pleat.look_up_into(output, *arguments):
            with self.assertRaisesRegex(RuntimeError, "index 7 is out of range"):
                call(table, torch.tensor([4, 7]))
        with self.assertRaisesRegex(RuntimeError, "index 5 is out of range"):
            pleat.past_the_end(table)
        assert_close(output, torch.zeros(2))
        assert_close(pleat.lookup(table, torch.tensor([4, 1])), torch.tensor([4.0, 1.0]))


class Functions(unittest.TestCase):
    def test_values_and_gradients_are_those_of_pytorch(self):
        for dtype, tolerance in (
            (torch.float64, 1e-12),
            (torch.float32, 1e-5),
            (torch.half, 1e-2),
            (torch.bfloat16, 0.1),
        ):
            x = torch.randn(13, 5, dtype=dtype).t()[1:].requires_grad_()
            w = torch.randn(3, dtype=dtype, requires_grad=True)
            upstream = torch.randn(6, dtype=dtype).expand(4, 6)
            ours, theirs = ((y, *torch.autograd.grad(y, (x, w), upstream)) for y in (pleat.layer(x, w), layer(x, w)))
            assert_close(ours, theirs, rtol=tolerance, atol=tolerance)

    def test_gradcheck_with_each_argument_constant(self):
        for needs_x, needs_w in (True, True), (True, False), (False, True):
            x = torch.randn(2, 7, dtype=torch.float64, requires_grad=needs_x)
            w = torch.randn(3, dtype=torch.float64, requires_grad=needs_w)
            self.assertTrue(torch.autograd.gradcheck(pleat.layer, (x, w)))

    def test_results_share_nothing_with_what_was_given(self):
        x, unused = torch.ones(3, requires_grad=True), torch.ones(2, requires_grad=True)
        upstream = torch.ones(3)
        for _ in range(2):
            pleat.first(x, unused).backward(upstream)
        pleat.first(x, unused).zero_()
        assert_close((x, upstream, x.grad, unused.grad), (torch.ones(3), torch.ones(3), 2 * x, torch.zeros(2)))

    def test_an_empty_batch(self):
        w = torch.ones(3, requires_grad=True)
        pleat.layer(torch.empty(0, 7), w).sum().backward()
        assert_close(w.grad, torch.zeros(3))

    @unittest.skipUnless(CUDA, "there is no GPU")
    def test_a_cuda_graph_replays_a_layer_and_a_shared_result(self):
        x, w, graph = torch.zeros(4, 13), torch.randn(3), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y, twice = pleat.layer(x, w), pleat.scaled(w, 2)
        for _ in range(3):
            x.normal_()
            w.normal_()
            graph.replay()
            assert_close((y, twice), (layer(x, w), 2 * w))

    def test_misuse_is_refused(self):
        x, w = torch.ones(2, 7, requires_grad=True), torch.ones(3)
        for call, message in [
            (lambda: pleat.layer(x, w.double()), "argument 2: the tensor holds float64, not float32"),
            (lambda: pleat.layer(w, w), "argument 1: the tensor has rank 1, not 2"),
            (lambda: pleat.layer(x.long(), w), "argument 1 holds int64"),
            (lambda: pleat.layer(x, torch.ones(8)), "a window of 8 does not fit"),
            (lambda: torch.autograd.grad(pleat.layer(x, w).sum(), x, create_graph=True), "second derivative"),
            (lambda: (pleat.layer(x, w).sum(), w.zero_())[0].backward(), "modified by an inplace operation"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(RuntimeError, message):
                call()

    def test_integer_tensors_numbers_and_several_results(self):
        arguments = leaf(4, 6, dtype=torch.float64), torch.tensor([3, 0, 3]), -2.5, 1, True
        for ours in pleat.pick, ops.pick:
            assert_close(with_gradients(ours, *arguments), with_gradients(pick, *arguments))
            self.assertFalse(ours(*arguments)[2].requires_grad)

    def test_a_result_that_is_not_used_adds_nothing_to_a_gradient(self):
        x = torch.zeros(2, 3, requires_grad=True)  # where the slope of the root is infinite
        pleat.pick(x, torch.tensor([1]), 2.0, 1, False)[0].sum().backward()
        assert_close(x.grad, torch.tensor([[0.0, 0, 0], [0, 2, 2]]))


class Operators(unittest.TestCase):
    def setUp(self):
        torch.compiler.reset()

    def test_opcheck(self):
        for operator, arguments in [
            (ops.layer, (leaf(4, 13), leaf(3))),
            (ops.layer, (torch.rand(13, 4, dtype=torch.float64).t(), leaf(3, dtype=torch.float64))),
            (ops.pick, (leaf(4, 6), torch.tensor([3, 0, 3]), 2.5, 1, False)),
            (ops.flat, (torch.ones(5, 3, dtype=torch.uint8),)),
            (ops.layer_backward, (torch.rand(4, 13), torch.rand(3), [torch.rand(4, 6)], [0, 1])),
        ]:
            with self.subTest(str(operator)):
                torch.library.opcheck(operator.default, arguments)

    def test_the_meta_device_gives_shapes_and_errors(self):
        with torch.device("meta"):
            chosen, _, places = ops.pick(torch.empty(9, 6).half(), torch.empty(2**40, dtype=torch.int64), 1.0, 2, False)
            self.assertEqual((chosen.shape, chosen.dtype, places.dtype), ((2**40, 4), torch.half, torch.int64))
            with self.assertRaisesRegex(RuntimeError, "a window of 8 does not fit"):
                ops.layer(torch.empty(2, 7), torch.empty(8))

    def test_a_whole_graph_is_compiled(self):
        def model(layer, pick):
            return lambda x, w, rows: pick(layer(x * 2, w) + 1, rows, 0.5, 1, False)[:2]

        arguments = leaf(4, 13, dtype=torch.float64), leaf(3, dtype=torch.float64), torch.tensor([2, 1])
        compiled = torch.compile(model(ops.layer, ops.pick), fullgraph=True)
        assert_close(with_gradients(compiled, *arguments), with_gradients(model(layer, pick), *arguments))

    def test_dynamic_shapes_are_compiled_once(self):
        counter = CompileCounterWithBackend("inductor")
        compiled = torch.compile(lambda x, w: ops.layer(x, w).cumsum(1), backend=counter, fullgraph=True, dynamic=True)
        for shape in (5, 13), (2, 40), (9, 9), (100, 7), (3, 128):
            x, w = leaf(*shape, dtype=torch.float64), leaf(4, dtype=torch.float64)
            assert_close(with_gradients(compiled, x, w), with_gradients(lambda x, w: layer(x, w).cumsum(1), x, w))
        self.assertEqual(counter.frame_count, 1)

    def test_shapes_that_no_rule_gives_are_compiled_again(self):
        for operator, most in (ops.flat, None), (ops.head, 40):
            torch.compiler.reset()
            # The count of the elements is a constant of the compiled code, or a formula in it.
            compiled = torch.compile(
                lambda x, operator=operator: operator(x).numel(), backend="aot_eager", fullgraph=True, dynamic=True
            )
            for shape in (3, 4), (5, 4), (5, 9), (6, 6), (2000, 4):
                x = torch.ones(shape, dtype=torch.uint8)
                self.assertEqual(compiled(x), x.flatten()[:most].numel())

    def test_autocast(self):
        x, w = leaf(4, 13, dtype=torch.bfloat16), leaf(3)
        for wrap in lambda operator: operator, torch.compile(backend="aot_eager", fullgraph=True):
            for operator, dtype in (ops.layer, torch.float32), (ops.quick_layer, torch.bfloat16):
                with torch.autocast(DEVICE, torch.bfloat16):
                    y = wrap(lambda x, w, operator=operator: operator(x, w))(x, w)
                    self.assertEqual(operator(x.double(), w.double()).dtype, torch.float64)
                expected = layer(x.to(dtype), w.to(dtype))
                ours, theirs = ((z, *torch.autograd.grad(z.sum(), (x, w))) for z in (y, expected))
                assert_close(ours, theirs, rtol=0.03, atol=0.03)

    def test_many_results(self):
        x = leaf(2, 3)
        assert_close(torch.autograd.grad(sum(ops.copies(x)).sum(), x)[0], torch.full_like(x, 17))
        self.assertEqual([y.shape for y in ops.copies(x.to("meta"))], 17 * [x.shape])

    def test_an_upstream_gradient_without_memory(self):
        x, w = leaf(4, 13), leaf(3)
        assert_close(torch.autograd.grad(ops.layer(x, w).sgn().sum(), x)[0], torch.zeros_like(x))

    def test_inference_mode(self):
        x, w = leaf(4, 13), leaf(3)
        with torch.inference_mode():
            assert_close(ops.layer(x, w), layer(x, w))

    def test_misuse_is_refused(self):
        x, rows = leaf(4, 6), torch.tensor([1])
        for call, message in [
            (lambda: ops.pick(x, rows.int(), 1.0, 0, False), "pick: argument 2: the tensor holds int32, not int64"),
            (lambda: ops.pick(x, rows, 1.0, 2**40, False), "without overflow"),
            (lambda: ops.pick(x, rows + 8, 1.0, 0, False), "index 9 is out of range"),
            (lambda: ops.layer(x, leaf(3).half()), "layer: argument 2: the tensor holds float16, not float32"),
            (lambda: ops.layer_backward(x, leaf(3), [leaf(4, 9)], [0]), "upstream gradient has shape"),
            (lambda: torch.autograd.grad(ops.layer(x, leaf(3)).sum(), x, create_graph=True), "second derivative"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(RuntimeError, message):
                call()


if __name__ == "__main__":
    torch.manual_seed(0)
    if sys.argv[1:] == ["--list"]:
        for group in Sharing, Functions, Operators:
            print(*(f"{group.__name__}.{name}" for name in unittest.TestLoader().getTestCaseNames(group)), sep="\n")
    else:
        unittest.main()
