// The one source file of `pleat::precompiled`.
#include <pleat/precompiled.hpp>
