verbena_layer(adapter
  SOURCES api_device.cpp api_memory.cpp api_pci.cpp api_runtime.cpp
  USES messages device actors config)
set_source_files_properties(api_runtime.cpp PROPERTIES
  COMPILE_DEFINITIONS VERBENA_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

