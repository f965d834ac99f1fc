"""Reproducible tallies on a GPU.

Each warp has its own copy of the bins and a fixed share of the events. Lanes that hit one bin add up their
weights in a fixed order, and one of them updates the copy. So no sum depends on timing.
"""

from typing import NamedTuple

_SHARED_BINS = 1500
_MOST_BLOCKS = 2112
_GLOBAL_BYTES = 1 << 28

FILL = """
template <int BINS> __device__ __forceinline__ void fill(double2* bins, int bin, double sum, bool wanted) {
  const unsigned all = ~0u, lane = threadIdx.x % 32;
  unsigned peers = __ballot_sync(all, wanted);
  #pragma unroll
  for (int bit = 0; bit < 31; ++bit)
    if ((BINS - 1) >> bit) {
      const bool set = bin >> bit & 1;
      const unsigned votes = __ballot_sync(all, set);
      peers &= set ? votes : ~votes;
    }
  unsigned rank = __popc(peers & ((1u << lane) - 1));
  const bool first = wanted && rank == 0;
  unsigned later = wanted ? peers & (~1u << lane) : 0;
  double squares = __dmul_rn(sum, sum);
  while (__any_sync(all, later)) {
    const int next = (__ffs(later) - 1) & 31;
    const double other_sum = __shfl_sync(all, sum, next), other_squares = __shfl_sync(all, squares, next);
    if (later) sum += other_sum, squares += other_squares;
    const unsigned absorbed = __ballot_sync(all, rank & 1);
    later = rank & 1 ? 0 : later & ~absorbed;
    rank >>= 1;
  }
  if (first) {
    const double2 old = bins[bin];
    bins[bin] = make_double2(old.x + sum, old.y + squares);
  }
  __syncwarp();
}
"""


class Layout(NamedTuple):
    blocks: int
    copies: int
    """Copies of the bins in global memory, which the launch must zero before and sum after."""
    shared_bytes: int


def layout(bins: int, threads: int, size: int) -> Layout:
    warps = threads // 32
    blocks = min(_MOST_BLOCKS, size // (warps * max(bins // 4, 256)) + 1)
    if bins <= _SHARED_BINS:
        return Layout(blocks, blocks, 16 * bins * warps)
    blocks = min(blocks, _GLOBAL_BYTES // (16 * bins * warps) + 1)
    return Layout(blocks, blocks * warps, 0)


def frame(bins: int, threads: int) -> tuple[str, str]:
    """The code before and after the body of a kernel with a tally."""
    warps = threads // 32
    loop = f"""
        for (long long start = blockIdx.x * {threads}ll + threadIdx.x / 32 * 32; start < size;
             start += gridDim.x * {threads}ll) {{
        const bool active = start + threadIdx.x % 32 < size;
        const long long index = active ? start + threadIdx.x % 32 : size - 1;"""
    if bins > _SHARED_BINS:
        return f"double2* bins = tally + (blockIdx.x * {warps}ll + threadIdx.x / 32) * {bins};{loop}", "}"
    opening = f"""
        extern __shared__ double2 shared[];
        double2* bins = shared + threadIdx.x / 32 * {bins};
        for (int bin = threadIdx.x % 32; bin < {bins}; bin += 32) bins[bin] = make_double2(0, 0);
        __syncwarp();"""
    closing = f"""}}
        __syncthreads();
        for (int bin = threadIdx.x; bin < {bins}; bin += {threads}) {{
          double2 total = shared[bin];
          for (int warp = 1; warp < {warps}; ++warp)
            total.x += shared[warp * {bins} + bin].x, total.y += shared[warp * {bins} + bin].y;
          tally[blockIdx.x * {bins} + bin] = total;
        }}"""
    return opening + loop, closing
