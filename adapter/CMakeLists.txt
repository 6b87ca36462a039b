verbena_layer(adapter
  SOURCES api/attached_device.cpp api/device.cpp api/memory.cpp api/pci.cpp api/runtime.cpp
          api/interrupts.cpp api/stats.cpp api/saved_state.cpp api/for_daemon.cpp
          control/device_registry.cpp control/fault_actions.cpp control/order_desk.cpp
          control/protocol.cpp control/server.cpp
          vfio_user/channel.cpp vfio_user/client.cpp vfio_user/framer.cpp
  USES base messages device backend actors config)
set_source_files_properties(api/runtime.cpp PROPERTIES
  COMPILE_DEFINITIONS VERBENA_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)
verbena_caf_source(control/protocol.cpp)

