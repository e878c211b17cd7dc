// Forwards from the path that older releases of TensorFlow use.
#include "tsl/platform/ctstring.h"
