#pragma once

#include "device/model/saved_rings.hpp"

namespace verbena::pvrdma {

const RingLoader& ring_loader();

}  // namespace verbena::pvrdma
