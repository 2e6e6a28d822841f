// pleat's version, for `#if` and for people. CMake reads it from here.
#pragma once

#define PLEAT_VERSION "0.2.0"
#define PLEAT_VERSION_MAJOR 0
#define PLEAT_VERSION_MINOR 2
#define PLEAT_VERSION_PATCH 0
