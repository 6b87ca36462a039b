verbena_layer(actors
  SOURCES actor_runtime.cpp
          adapter/adapter.cpp adapter/doorbell_router.cpp adapter/doorbell_watcher.cpp
          adapter/saving.cpp
          cq/cq.cpp
          device/device.cpp device/fault_keeper.cpp
          device/gid_keeper.cpp device/group_keeper.cpp
          device/memory_objects.cpp device/queue_objects.cpp device/saved_queues.cpp
          device/survey.cpp device/transcriber.cpp
          ethernet/ethernet_port.cpp
          fabric/ethernet_switch.cpp fabric/fabric.cpp
          qp/qp.cpp qp/qp_failures.cpp qp/receive_queue.cpp qp/saved_qp.cpp qp/send_queue.cpp
          runtime/actor_slot.cpp runtime/actor_system.cpp runtime/executor.cpp
          runtime/trace_ring.cpp runtime/worker.cpp runtime/worker_pool.cpp
          srq/srq.cpp
  USES base messages device backend sanitizer config)

verbena_caf_source(actor_runtime.cpp)
verbena_caf_source(device/queue_objects.cpp)

if(VERBENA_SANITIZE STREQUAL thread)
  target_sources(verbena_actors PRIVATE runtime/instrumented_release.cpp)
endif()
