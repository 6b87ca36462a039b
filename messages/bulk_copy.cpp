#include "messages/bulk_copy.hpp"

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

/// `size` is a multiple of the step. Only the source is fetched ahead: fetching the target too
/// costs a third of the speed. The stores are volatile to keep them in rising order.
[[gnu::target("avx2")]] void copy_steps(std::byte* to, const std::byte* from, std::size_t size,
                                        const std::byte* fetch) {
  for (std::size_t done = 0; done < size; done += copy_step) {
    __builtin_prefetch(fetch + done);
    __builtin_prefetch(fetch + done + copy_step / 2);
    const auto* source = reinterpret_cast<const __m256i_u*>(from + done);
    auto* target = reinterpret_cast<volatile __m256i_u*>(to + done);
    const __m256i a = source[0], b = source[1], c = source[2], d = source[3];
    target[0] = a;
    target[1] = b;
    target[2] = c;
    target[3] = d;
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
