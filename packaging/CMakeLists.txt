include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

include(libraries.cmake)
include(install.cmake)
include(deb.cmake)
