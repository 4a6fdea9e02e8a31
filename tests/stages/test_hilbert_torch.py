import numpy as np
import pytest

import gpuflow as gf
from tests.curves import hilbert_code, random_cells


@pytest.mark.parametrize(("dims", "bits", "dtype"), [(3, 10, "int32"), (2, 16, "int64"), (3, 21, "int64")])
def test_tensors_get_signed_codes(torch, device, dims, bits, dtype):
    cells = random_cells(200, dims + 1, bits)
    points = torch.tensor(cells, device=device)[:, 1:]
    codes = gf.hilbert_encode(points, bits=bits)
    assert (codes.dtype, codes.device.type) == (getattr(torch, dtype), device)
    assert codes.tolist() == [hilbert_code(cell, bits) for cell in points.tolist()]
    assert torch.equal(gf.hilbert_decode(codes, dims=dims, bits=bits), points.int())


@pytest.mark.parametrize("count", [0, 1])
def test_few_points(torch, device, count):
    points = torch.zeros((count, 3), dtype=torch.int32, device=device)
    assert gf.morton_decode(gf.morton_encode(points, bits=4), dims=3, bits=4).shape == (count, 3)
    assert gf.reorder(points, gf.hilbert_order(points)).shape == (count, 3)


def test_the_sign_bit_is_never_used(torch, device):
    points = torch.zeros((2, 3), dtype=torch.int32, device=device)
    batch = torch.tensor([0, 2**15 - 1], device=device)
    assert gf.hilbert_encode(points, bits=16, batch=batch).tolist() == [0, 2**63 - 2**48]
    with pytest.raises(gf.InputError, match="row 1 has the batch number 32768"):
        gf.hilbert_encode(points, bits=16, batch=batch + 1)
    with pytest.raises(gf.InputError, match="64 bits do not fit torch's int64"):
        gf.hilbert_encode(points[:, :2], bits=32)
    codes = torch.tensor([2**63 - 1], device=device)
    assert gf.morton_decode(codes, dims=2, bits=32).tolist() == [[2**31 - 1, 2**32 - 1]]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_features_with_gradients(torch, device, dtype):
    points = torch.tensor(random_cells(100, 3, 6), dtype=getattr(torch, dtype), device=device, requires_grad=True)
    permutation = gf.verify(points, gf.hilbert_order(points))
    assert permutation.order.tolist() == gf.hilbert_order(np.array(points.tolist())).order.tolist()
    ordered = gf.reorder(points, permutation)
    assert ordered.dtype == points.dtype
    (ordered[:, 0] * torch.arange(100, device=device)).sum().backward()
    assert points.grad[:, 0].tolist() == permutation.inverse.tolist()


def test_a_tensor_is_read_in_place(torch, device):
    from gpuflow.data.array_interop import borrow

    tensor = torch.zeros((4, 6), dtype=torch.int32, device=device)
    borrow(tensor[:, ::2], "points")[1, 1] = 7
    assert tensor[1, 2] == 7


@pytest.mark.large
@pytest.mark.cuda
def test_streams_of_torch_and_cupy_stay_in_order(torch):
    import cupy

    cells = random_cells(1 << 20, 3, 10, np.int32)
    expected_codes, expected_order = gf.hilbert_encode(cells, bits=10), gf.hilbert_order(cells).order
    source = torch.tensor(cells, device="cuda")
    gf.reorder(source, gf.hilbert_order(source, bits=10))  # Compiling would give the delays time to pass.
    torch.cuda.synchronize()
    for stream in (torch.cuda.Stream(), torch.cuda.default_stream()):
        with torch.cuda.stream(stream), cupy.cuda.Stream(non_blocking=True):
            points = torch.zeros_like(source)
            torch.cuda._sleep(10**8)
            points.copy_(source)
            codes = gf.hilbert_encode(points, bits=10)
            torch.cuda._sleep(10**8)
            kept = codes.clone()
            del codes
            cupy.full(len(cells), -1, np.int32)  # Would take the memory of the codes, were it this stream's.
            assert np.array_equal(kept.cpu().numpy(), expected_codes)
            permutation = gf.hilbert_order(points, bits=10)
            assert np.array_equal(permutation.order.get(), expected_order)
            assert np.array_equal(gf.reorder(points, permutation).cpu().numpy(), cells[expected_order])
