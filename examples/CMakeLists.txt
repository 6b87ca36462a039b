# A project of its own, built against the installed library.
cmake_minimum_required(VERSION 3.16)
project(two_devices LANGUAGES C)

find_package(Verbena 0.1 REQUIRED)

add_executable(two_devices two_devices.c guest.c)
target_link_libraries(two_devices PRIVATE Verbena::verbena)

add_executable(two_devices_static two_devices.c guest.c)
target_link_libraries(two_devices_static PRIVATE Verbena::static)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(kvm_vmm kvm_vmm/boot.c kvm_vmm/card.c kvm_vmm/console.c kvm_vmm/main.c)
  target_link_libraries(kvm_vmm PRIVATE Verbena::verbena)
endif()
