// An out-of-tree module that uses the RDMA core: it logs the name of each device.

#include <linux/module.h>
#include <rdma/ib_verbs.h>

static int add_device(struct ib_device* device) {
  pr_info("list_devices: found %s\n", dev_name(&device->dev));
  return 0;
}

static struct ib_client client = {.name = "list_devices", .add = add_device};

static int __init start(void) { return ib_register_client(&client); }
static void __exit stop(void) { ib_unregister_client(&client); }

module_init(start);
module_exit(stop);
MODULE_DESCRIPTION("Logs the name of each RDMA device");
MODULE_LICENSE("Dual BSD/GPL");  // kbuild refuses a module without this line
