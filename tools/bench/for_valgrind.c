/* Preloaded by `scripts/bench instructions`: Debian 12's valgrind does not know epoll_pwait2. */
#include <stddef.h>
#include <sys/epoll.h>
#include <time.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int epoll_pwait2(int epoll, struct epoll_event* events,
                                                        int most, const struct timespec* timeout,
                                                        const sigset_t* signals) {
  const long ms = timeout ? timeout->tv_sec * 1000 + (timeout->tv_nsec + 999999) / 1000000 : -1;
  return epoll_pwait(epoll, events, most, (int)ms, signals);
}
