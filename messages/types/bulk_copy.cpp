#include "messages/types/bulk_copy.hpp"

#include <atomic>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "base/prefetch.hpp"
#include "messages/types/region.hpp"

namespace verbena {

namespace {

constexpr std::size_t shortest_wide_copy = 1024;

/// Bytes that are contiguous on both sides.
struct Piece {
  std::byte* to;
  const std::byte* from;
  std::size_t size;
};

/// `copy` takes a piece and the source of the next, which is null after the last.
template <class Copy>
[[gnu::always_inline]] inline void for_each_piece(RunCursor to, RunCursor from, std::size_t length,
                                                  Copy copy) {
  for (;;) {
    const Piece piece{to.at(), from.at(), std::min({length, to.room(), from.room()})};
    length -= piece.size;
    if (length == 0) {
      const std::size_t last = piece.size - 1;
      const std::byte last_byte = piece.from[last];
      copy(Piece{piece.to, piece.from, last}, nullptr);
      return std::atomic_ref(piece.to[last]).store(last_byte, std::memory_order_release);
    }
    to.skip(piece.size);
    from.skip(piece.size);
    copy(piece, from.at());
  }
}

void copy_plainly(const Piece piece, const std::byte* /*next*/) {
  std::memmove(piece.to, piece.from, piece.size);
}

#if defined(__x86_64__)

constexpr std::size_t copy_step = 4 * sizeof(__m256i);
constexpr std::size_t longest_scrap = 4 * page_size;

/// Only the source is fetched ahead: fetching the target too costs a third of the speed.
inline void fetch_step(const std::byte* from) {
  prefetch_line(from);
  prefetch_line(from + copy_step / 2);
}

/// The compiler would shuffle the stores, and the CPU merges them best in the copy's own direction.
template <int... Order>
[[gnu::target("avx2")]] inline void copy_one_step(std::byte* to, const std::byte* from) {
  const auto* source = reinterpret_cast<const __m256i_u*>(from);
  auto* target = reinterpret_cast<__m256i_u*>(to);
  const __m256i values[] = {_mm256_loadu_si256(source), _mm256_loadu_si256(source + 1),
                            _mm256_loadu_si256(source + 2), _mm256_loadu_si256(source + 3)};
  ((_mm256_storeu_si256(target + Order, values[Order]),
    std::atomic_signal_fence(std::memory_order_seq_cst)),
   ...);
}

/// The CPU's prefetchers follow a long stream by themselves. Helping them costs Zen 5 a seventh.
[[gnu::target("avx2")]] inline void copy_upwards(const Piece piece) {
  std::size_t done = 0;
  for (; done + copy_step <= piece.size; done += copy_step) {
    copy_one_step<0, 1, 2, 3>(piece.to + done, piece.from + done);
  }
  if (done < piece.size) std::memcpy(piece.to + done, piece.from + done, piece.size - done);
}

/// From both ends to the middle. The CPU's prefetchers run on past the end of a stream, and on a
/// lone page they would spend a fifth of the time on its neighbour.
[[gnu::target("avx2")]] inline void copy_inwards(const Piece piece, const std::byte* next) {
  for (std::size_t low = 0; 2 * low < piece.size; low += copy_step) {
    const std::size_t high = piece.size - copy_step - low;
    fetch_step(next + low);
    fetch_step(next + high);
    copy_one_step<0, 1, 2, 3>(piece.to + low, piece.from + low);
    copy_one_step<3, 2, 1, 0>(piece.to + high, piece.from + high);
  }
}

// For pieces of a page or so glibc uses `rep movsb`, which is slow to start on AMD's cores.
[[gnu::target("avx2")]] inline void copy_with_avx2(const Piece piece, const std::byte* next) {
  if (piece.size < shortest_wide_copy ||
      overlap({piece.to, piece.size}, {piece.from, piece.size})) {
    return copy_plainly(piece, next);
  }
  // The last piece goes upwards, since programs also spin on a message's last word.
  if (piece.size > longest_scrap || next == nullptr) return copy_upwards(piece);
  copy_inwards(piece, next);
}

/// Flattened, so that the cursors stay in registers and move on while the stores drain.
[[gnu::target("avx2"), gnu::flatten, gnu::noinline]] void copy_wide(const RunCursor& to,
                                                                    const RunCursor& from,
                                                                    std::size_t length) {
  for_each_piece(to, from, length, copy_with_avx2);
}

#endif

}  // namespace

void bulk_copy(RunCursor to, RunCursor from, std::size_t length) {
#if defined(__x86_64__)
  if (length > shortest_wide_copy && __builtin_cpu_supports("avx2"))
    return copy_wide(to, from, length);
#endif
  for_each_piece(to, from, length, copy_plainly);
}

}  // namespace verbena
