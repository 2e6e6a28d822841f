// The one source file of `pleat::precompiled`.
#include <pleat/engine/definitions.hpp>
