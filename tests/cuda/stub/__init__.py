"""CUDA tensors with no GPU: ``python -m tests.cuda.stub ARGUMENTS`` runs ``python ARGUMENTS``.

A stub stands in for NVIDIA's runtime, so PyTorch's CUDA build finds GPUs whose memory is the host's
and whose kernels do nothing. Each operation on a CUDA tensor then runs twice: through ATen's real
CUDA code, which checks devices, dtypes and launch limits and chooses the strides, and through the
CPU's kernel on the same memory, which gives the values. docs/gpu.md says what this cannot see.
"""

FOLDER = "STUB_FOLDER"  # in the environment: holds the runtime, and the faults of all processes
CARDS = "STUB_CARDS"  # compute capabilities; the default is two H100s, "90 90"
DRIVER = "STUB_DRIVER"  # the newest CUDA that the driver serves, such as 12020
