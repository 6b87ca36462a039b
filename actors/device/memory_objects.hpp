#pragma once

#include <map>
#include <optional>

#include "backend/nic_objects.hpp"
#include "device/handle_table.hpp"
#include "device/tables.hpp"

namespace verbena {

/// Whose objects are meant: one context's, or else all, the kernel's too.
struct Owner {
  bool owns(ContextHandle other) const { return !context || other == context; }

  std::optional<ContextHandle> context;
};

/// The part of the device actor that keeps the guest's contexts, PDs and regions.
///
/// Unless a `create` fails at once, `reply` has its outcome. A `destroy` holds its fence until
/// nothing can touch the object's memory.
class MemoryObjects {
 public:
  struct Context {
    std::uint32_t users = 0;  // PDs and CQs
  };

  struct Pd {
    ContextHandle context{};
    Charge charge;
    std::uint32_t queues = 0;
  };

  /// `nic` is null unless the backend has objects of its own.
  MemoryObjects(ActorContext& self, DeviceTables& tables, NicObjects* nic);

  Result<> create_context(ContextHandle handle);
  Result<> create(const CreatePd& command, const Callback<PdHandle>& reply);
  Result<> create(const CreateMr& command, const Callback<MrKeys>& reply);
  /// Goes on with a registration that yielded.
  void resume();

  /// For a context with no users.
  void remove(ContextHandle handle) { contexts_.erase(handle); }
  Result<> destroy(PdHandle handle, const Fence& fence);
  Result<> destroy(MrHandle handle, const Fence& fence);
  /// The owner's queues must be gone.
  void destroy_owned(Owner owner, const Fence& fence);

  Result<Context*> find(ContextHandle handle);
  Result<Pd*> find(PdHandle handle) { return pds_.find(handle); }
  // For handles that are known to be in use.
  Context& operator[](ContextHandle handle) { return contexts_.at(handle); }
  Pd& operator[](PdHandle handle) { return pds_[handle]; }

  void count(DeviceReport& report) const;

  /// With the key table. A load replaces all, so there must be no queues.
  void persist(Archive& archive);

 private:
  struct Mr {
    Charge charge;
    MemoryKey key{};
  };

  struct NewMr {
    Registration registration;
    Charge charge;
    std::shared_ptr<PageWalk> walk;
    Callback<MrKeys> reply;
    std::optional<std::uint8_t> tag;
    std::shared_ptr<const KeyChange> first_change;
  };

  void add(PdHandle handle, const Pd& pd);
  void add(NewMr mr);
  const Registration& registration(const Mr& mr) const { return *tables_.keys.find(mr.key); }
  /// A fence through the workers must follow.
  void remove(MrHandle handle, const Fence& fence);

  ActorContext& self_;
  DeviceTables& tables_;
  NicObjects* nic_;
  std::map<ContextHandle, Context> contexts_{{ContextHandle::kernel, {}}};
  HandleTable<PdHandle, Pd> pds_;
  HandleTable<MrHandle, Mr> mrs_;
  std::optional<NewMr> walking_;
};

}  // namespace verbena
