#pragma once

#include "messages/qp_attributes.hpp"
#include "messages/result.hpp"

namespace verbena {

/// The attributes after a change, if verbs allows that change in this state.
Result<QpAttributes> apply_qp_change(QpType type, const QpAttributes& before,
                                     const QpChange& change);

}  // namespace verbena
