#include "tools/driver/domain.hpp"

namespace verbena::driver {
namespace {

// Keeps a region's virtual addresses apart from the guest addresses of its pages.
constexpr std::uint64_t virtual_base = 0x7f00'0000'0000;

}  // namespace

Result<std::unique_ptr<Context>> Context::open(Guest& guest) {
  auto opened = guest.open_context();
  VERBENA_TRY(opened);
  std::unique_ptr<Context> context(new Context(guest, opened->page, false));
  context->created(opened->handle);
  return context;
}

std::unique_ptr<Context> Context::kernel(Guest& guest) {
  return std::unique_ptr<Context>(new Context(guest, guest.kernel_page(), true));
}

Result<std::unique_ptr<Pd>> Pd::create(const Context& context) {
  auto handle = context.guest().create_pd(context);
  VERBENA_TRY(handle);
  std::unique_ptr<Pd> pd(new Pd(context));
  pd->created(*handle);
  return pd;
}

Mr::Mr(const Pd& pd, const MrOptions& options)
    : Object(pd.guest(), ObjectKind::mr),
      options_(options),
      pages_(options.ram != nullptr ? *options.ram : pd.guest().ram(),
             pages_for(options.page_offset + options.length), options.layout),
      start_(options.at_host_address
                 ? reinterpret_cast<std::uintptr_t>(pages_.at(options.page_offset))
                 : virtual_base + pages_.guest_address(options.page_offset)) {}

Result<> Mr::announce(const Pd& pd, MrKind kind) {
  auto response = guest().create_key(pd, {kind, start_, options_.length, options_.access, pages_});
  VERBENA_TRY(response);
  created(response->handle);
  lkey_ = response->lkey;
  rkey_ = response->rkey;
  return {};
}

Result<std::unique_ptr<Mr>> Mr::create(const Pd& pd, const MrOptions& options) {
  std::unique_ptr<Mr> mr(new Mr(pd, options));
  VERBENA_TRY(mr->announce(pd, MrKind::user));
  return mr;
}

Result<std::unique_ptr<Mr>> Mr::create_dma(const Pd& pd, MrOptions options) {
  options.layout = Layout::contiguous;
  options.access = options.access & Access::local_write;
  std::unique_ptr<Mr> mr(new Mr(pd, options));
  mr->start_ -= virtual_base;
  VERBENA_TRY(mr->announce(pd, MrKind::dma));
  return mr;
}

Result<std::unique_ptr<Mr>> Mr::create_fast(const Pd& pd, const MrOptions& options) {
  std::unique_ptr<Mr> mr(new Mr(pd, options));
  mr->fast_directory_ = std::make_unique<Directory>(mr->pages_);
  mr->fast_list_ = pd.guest().offer_pages(*mr->fast_directory_, mr->pages_.count());
  VERBENA_TRY(mr->announce(pd, MrKind::fast));
  return mr;
}

SendWr Mr::register_wr(std::uint64_t id) {
  const std::uint32_t tag = (rkey_ + 1) & 0xffU;
  for (std::uint32_t* key : {&lkey_, &rkey_}) *key = (*key & ~0xffU) | tag;
  SendWr wr(Opcode::change_key, id);
  wr.wqe.fast_registration = {.iova = start_,
                              .directory = fast_list_,
                              .page_shift = std::countr_zero(page_size),
                              .page_count = static_cast<std::uint32_t>(pages_.count()),
                              .length = static_cast<std::uint32_t>(options_.length),
                              .access = options_.access.bits(),
                              .key = rkey_};
  return wr;
}

}  // namespace verbena::driver
