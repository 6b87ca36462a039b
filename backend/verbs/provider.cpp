#include "backend/verbs/provider.hpp"

#include <infiniband/mlx5dv.h>

namespace verbena {
namespace {

// libibverbs does not name a device's provider, and an operator can rename the device.
constexpr std::uint32_t hns_vendor_id = 0x19e5;
constexpr std::uint32_t rxe_vendor_id = 0xff'ffff;

}  // namespace

Result<Provider> Provider::of(ibv_device& device, const ibv_device_attr& attributes) {
  if (attributes.vendor_id == hns_vendor_id) {
    return failure(
        "{} is a Huawei NIC, whose hns provider would let a guest write to this process's memory: "
        "choose another ibdev, or the roce backend",
        ibv_get_device_name(&device));
  }
  Provider provider;
  provider.is_rxe_ = attributes.vendor_id == rxe_vendor_id;
  provider.is_mlx5_ = mlx5dv_is_supported(&device);
  return provider;
}

ibv_qp* Provider::create_qp(ibv_pd& pd, ibv_qp_init_attr wanted) const {
  if (!is_mlx5_) return ibv_create_qp(&pd, &wanted);
  ibv_qp_init_attr_ex extended{.qp_context = wanted.qp_context,
                               .send_cq = wanted.send_cq,
                               .recv_cq = wanted.recv_cq,
                               .srq = wanted.srq,
                               .cap = wanted.cap,
                               .qp_type = wanted.qp_type,
                               .sq_sig_all = wanted.sq_sig_all,
                               .comp_mask = IBV_QP_INIT_ATTR_PD,
                               .pd = &pd};
  // The flag covers the QP's reads and atomics, and its receives, those from an SRQ too.
  mlx5dv_qp_init_attr own{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                          .create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE};
  return mlx5dv_create_qp(pd.context, &extended, &own);
}

}  // namespace verbena
