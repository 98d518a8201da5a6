#include "cli/memory.h"
