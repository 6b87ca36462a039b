#pragma once

#include "base/result.hpp"
#include "device/tables.hpp"
#include "messages/types/qp_attributes.hpp"

namespace verbena {

/// Checks the range of each value that the change names, and fills in its path's source.
Result<> check_qp_change(QpChange& change, const DeviceTables& tables);

/// Whether changes could have led a QP of this type to these values.
Result<> check_qp_attributes(QpType type, const QpAttributes& attributes, const Limits& limits);

/// The attributes after a checked change, if verbs allows that change in this state.
Result<QpAttributes> apply_qp_change(QpType type, const QpAttributes& before,
                                     const QpChange& change);

}  // namespace verbena
