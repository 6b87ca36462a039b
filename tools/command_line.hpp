#pragma once

namespace verbena {

/// Runs the subcommand that the arguments name, and returns the exit status.
int run_command_line(int argc, char** argv);

}  // namespace verbena
