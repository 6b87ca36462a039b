#include "tools/command_line.hpp"

int main(int argc, char** argv) { return verbena::run_command_line(argc, argv); }
