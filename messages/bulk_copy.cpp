#include "messages/bulk_copy.hpp"

#include <atomic>
#include <cstring>

#include "messages/region.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace verbena {

#if defined(__x86_64__)
namespace {

constexpr std::size_t copy_step = 4 * sizeof(__m256i);
constexpr std::size_t fetch_ahead = 1024;

/// The compiler would shuffle the stores, and the CPU merges them best in rising order.
[[gnu::target("avx2")]] inline void store_in_order(__m256i_u* to, __m256i value) {
  _mm256_storeu_si256(to, value);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// `size` is a multiple of the step. Only the source is fetched ahead: fetching the target too
/// costs a third of the speed.
[[gnu::target("avx2")]] void copy_steps(std::byte* to, const std::byte* from, std::size_t size,
                                        const std::byte* fetch) {
  for (std::size_t done = 0; done < size; done += copy_step) {
    __builtin_prefetch(fetch + done);
    __builtin_prefetch(fetch + done + copy_step / 2);
    const auto* source = reinterpret_cast<const __m256i_u*>(from + done);
    auto* target = reinterpret_cast<__m256i_u*>(to + done);
    const __m256i a = _mm256_loadu_si256(source), b = _mm256_loadu_si256(source + 1),
                  c = _mm256_loadu_si256(source + 2), d = _mm256_loadu_si256(source + 3);
    store_in_order(target, a);
    store_in_order(target + 1, b);
    store_in_order(target + 2, c);
    store_in_order(target + 3, d);
  }
}

}  // namespace
#endif

void bulk_copy(std::span<std::byte> to, const std::byte* from,
               [[maybe_unused]] const std::byte* next) {
  std::size_t done = 0;
#if defined(__x86_64__)
  // For pieces of this size glibc uses `rep movsb`, which is a quarter slower on AMD's cores.
  if (to.size() >= fetch_ahead && __builtin_cpu_supports("avx2") &&
      !overlap(to, {from, to.size()})) {
    done = to.size() / copy_step * copy_step;
    const std::size_t body = done - fetch_ahead;
    copy_steps(to.data(), from, body, from + fetch_ahead);
    copy_steps(to.data() + body, from + body, fetch_ahead, next);
    if (done == to.size()) return;
  }
#endif
  std::memmove(to.data() + done, from + done, to.size() - done);
}

}  // namespace verbena
