// pleat's version, for `#if` and for people. CMake reads it from here.
#pragma once

#define PLEAT_VERSION "0.1.0"
#define PLEAT_VERSION_MAJOR 0
#define PLEAT_VERSION_MINOR 1
#define PLEAT_VERSION_PATCH 0
