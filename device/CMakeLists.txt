verbena_layer(device
  SOURCES create_checks.cpp pending_doorbells.cpp qp_transitions.cpp request_facts.cpp
          memory/guest_memory.cpp memory/key_table.cpp memory/saved_keys.cpp
          memory/saved_memory.cpp
          mlx5/capabilities.cpp mlx5/command_slot.cpp mlx5/completion_ring.cpp
          mlx5/counter_commands.cpp mlx5/events.cpp
          mlx5/key_codec.cpp mlx5/layouts.cpp mlx5/model.cpp mlx5/plain_objects.cpp
          mlx5/port_commands.cpp mlx5/qp_codec.cpp mlx5/queue_memory.cpp mlx5/registers.cpp
          mlx5/saved_state.cpp mlx5/send_rings.cpp mlx5/verbs_commands.cpp
          model/mapped_doorbells.cpp model/model_choice.cpp
          pci/interrupt_fd.cpp pci/interrupts.cpp pci/pci_config.cpp
          pvrdma/abi_check.cpp pvrdma/capabilities.cpp pvrdma/command.cpp pvrdma/command_runner.cpp
          pvrdma/event_ring.cpp pvrdma/layouts.cpp pvrdma/model.cpp
          pvrdma/page_directory.cpp pvrdma/qp_codec.cpp pvrdma/registers.cpp pvrdma/ring.cpp
          pvrdma/saved_state.cpp pvrdma/shared_region.cpp pvrdma/work_rings.cpp
  USES base messages)
