#include "daemon/sandbox.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sstream>

namespace verbena {
namespace {

struct Needs {
  std::string_view feature;  // a backend or a setting; empty for what every daemon needs
  std::vector<int> capabilities;
  std::vector<int> socket_families;
  std::string_view calls;  // allowed with any arguments
};

std::vector<Needs> needs_of(const std::set<std::string>& features) {
  std::vector<Needs> needs{
      {"",
       {CAP_DAC_OVERRIDE},  // root's sockets and config file may be in a user's folder
       {AF_UNIX},
       // Descriptors, and the files of a reload.
       "read readv write writev close dup lseek fstat newfstatat statx fstatfs getcwd "
       "unlink unlinkat chmod fchmodat "
       // Memory.
       "brk munmap mremap madvise memfd_create ftruncate "
       // Threads, signals and time.
       "futex membarrier rseq set_robust_list sched_yield sched_getaffinity sched_setaffinity "
       "getcpu getpid gettid getuid geteuid getgid getegid exit exit_group restart_syscall "
       "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
       "clock_gettime clock_nanosleep gettimeofday getrandom sysinfo "
       // Waiting.
       "poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd2 "
       // Interrupts.
       "io_setup io_submit io_getevents io_destroy "
       // Sockets.
       "bind listen accept4 connect shutdown getsockname getsockopt setsockopt "
       "sendto sendmsg recvfrom recvmsg "
       // Handing over.
       "socketpair pidfd_open "
#ifdef VERBENA_SANITIZED
       // The sanitizers' leak check and reports.
       "clone clone3 fork vfork execve wait4 ptrace prctl getppid open openat mmap mprotect pipe "
       "pipe2 dup2 stat lstat readlink getdents getdents64 getrlimit prlimit64 nanosleep ioctl"
#endif
      },
      {"roce", {CAP_NET_RAW, CAP_NET_ADMIN}, {AF_PACKET, AF_NETLINK}, "ioctl sendmmsg recvmmsg"},
      {"ethernet-tap", {CAP_NET_ADMIN}, {}, "ioctl openat"},
      // libibverbs loads its providers, reads sysfs, and opens device files for writing. For
      // some NICs it resolves a peer's address itself, and waits for that with a timer.
      {"verbs",
       {CAP_IPC_LOCK, CAP_NET_ADMIN},
       {AF_NETLINK, AF_INET, AF_INET6},
       "ioctl openat mmap mprotect pread64 getdents64 access faccessat readlink readlinkat "
       "prlimit64 uname timerfd_create timerfd_settime select pselect6"},
  };
  std::erase_if(needs, [&](const Needs& entry) {
    return !entry.feature.empty() && !features.contains(std::string(entry.feature));
  });
  return needs;
}

std::set<std::string> features_of(const ServedDevice& device) {
  std::set<std::string> features{find_key(device_keys(), "backend")->print(device.settings)};
  if (!device.settings.backend.ethernet_tap.empty()) features.emplace("ethernet-tap");
  return features;
}

/// Collects rules, and remembers the first that libseccomp refused.
class Filter {
 public:
  void allow(const std::string& call) {
    if (unconditional_.insert(call).second) add(SCMP_ACT_ALLOW, call, {});
  }
  void allow_if(const std::string& call, scmp_arg_cmp condition) {
    add(SCMP_ACT_ALLOW, call, {&condition, 1});
  }
  void pretend_missing(const std::string& call) { add(SCMP_ACT_ERRNO(ENOSYS), call, {}); }

  Result<> load() {
    note(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1));
    note(seccomp_attr_set(context_.get(), SCMP_FLTATR_API_SYSRAWRC, 1));
    if (error_ == 0) note(seccomp_load(context_.get()));
    if (error_ == 0) return {};
    return system_failure("cannot filter system calls (--sandbox off does without)", error_);
  }

 private:
  void add(std::uint32_t action, const std::string& call, std::span<const scmp_arg_cmp> tests) {
    if (unconditional_.contains(call) && (action != SCMP_ACT_ALLOW || !tests.empty())) return;
    note(seccomp_rule_add_array(context_.get(), action, seccomp_syscall_resolve_name(call.c_str()),
                                tests.size(), tests.data()));
  }
  void note(int result) { error_ = error_ != 0 ? error_ : -result; }

  std::unique_ptr<void, void (*)(void*)> context_{seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                  seccomp_release};
  std::set<std::string> unconditional_;
  int error_ = 0;
};

scmp_arg_cmp argument_is(unsigned index, scmp_datum_t value, scmp_datum_t mask = UINT32_MAX) {
  return {index, SCMP_CMP_MASKED_EQ, mask, value};
}

}  // namespace

Sandbox::Sandbox(const DaemonConfig& config) : is_on_(config.process.sandbox) {
  for (const ServedDevice& device : config.devices) features_.merge(features_of(device));
}

Result<> Sandbox::drop_privileges() const {
  if (!is_on_) return {};
  std::uint32_t kept = 0;  // every capability in the table is among the first 32
  for (const Needs& needs : needs_of(features_)) {
    for (const int capability : needs.capabilities) kept |= 1U << capability;
  }
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return system_failure("capget");
  sets = {{{sets[0].effective & kept, sets[0].permitted & kept, 0}}};
  if (::syscall(SYS_capset, &header, sets.data()) != 0 ||
      ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return system_failure("cannot give up privileges (--sandbox off keeps them)");
  }
  return {};
}

Result<> Sandbox::filter_system_calls() const {
  if (!is_on_) return {};
  Filter filter;
  const std::vector<Needs> all_needs = needs_of(features_);
  for (const Needs& needs : all_needs) {
    std::istringstream calls{std::string(needs.calls)};
    for (std::string call; calls >> call;) filter.allow(call);
  }
  for (const Needs& needs : all_needs) {
    for (const int family : needs.socket_families)
      filter.allow_if("socket", argument_is(0, family));
  }
  filter.allow_if("openat", argument_is(2, O_RDONLY, O_ACCMODE | O_CREAT | O_TRUNC));
  // Not F_SETOWN, by which a descriptor signals any process.
  for (const int command : {F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_ADD_SEALS}) {
    filter.allow_if("fcntl", argument_is(1, command));
  }
  filter.allow_if("mmap", argument_is(2, 0, PROT_EXEC));
  filter.allow_if("mprotect", argument_is(2, 0, PROT_EXEC));
  filter.allow_if("prctl", argument_is(0, PR_SET_NAME));
  filter.allow_if("tgkill", argument_is(0, ::getpid()));
  // Threads, but no processes. A filter cannot read clone3's flags, and glibc falls back to clone.
  filter.allow_if("clone", argument_is(0, CLONE_THREAD, CLONE_THREAD));
  filter.pretend_missing("clone3");
  return filter.load();
}

Result<> Sandbox::admits(const DaemonConfig& config) const {
  if (!is_on_) return {};
  for (const ServedDevice& device : config.devices) {
    for (const std::string& feature : features_of(device)) {
      if (features_.contains(feature) || needs_of({feature}).size() == needs_of({}).size())
        continue;
      const bool is_setting = find_key(device_keys(), feature) != nullptr;
      return failure("{}: the daemon has given up what the {} {} needs; restart it",
                     device.settings.name, feature, is_setting ? "setting" : "backend");
    }
  }
  return {};
}

}  // namespace verbena
