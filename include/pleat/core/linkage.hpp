// With `PLEAT_PRECOMPILED` defined, the functions marked `PLEAT_ENGINE` come from a library, and are not compiled again
// in each file.
#pragma once

#ifdef PLEAT_PRECOMPILED
#define PLEAT_ENGINE
#else
#define PLEAT_ENGINE inline
#endif
