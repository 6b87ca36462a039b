verbena_layer(adapter
  SOURCES api_device.cpp api_memory.cpp api_pci.cpp api_runtime.cpp attached_device.cpp
          control/protocol.cpp control/roster.cpp control/server.cpp
          vfio_user/channel.cpp vfio_user/client.cpp vfio_user/framer.cpp
  USES messages device actors config)
set_source_files_properties(api_runtime.cpp PROPERTIES
  COMPILE_DEFINITIONS VERBENA_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

