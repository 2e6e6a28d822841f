// A library that nothing calls, and that only --whole-archive brings into the program.
#include <cstdio>

const int printed = std::puts("whole archive");
