#include "mux/cm.hpp"

#include <cstring>

namespace verbena::mux {
namespace {

constexpr std::size_t class_at = 1;
constexpr std::size_t class_version_at = 2;
constexpr std::size_t method_at = 3;
constexpr std::size_t attribute_at = 16;
constexpr std::size_t first_id_at = 24;
constexpr std::size_t second_id_at = 28;
constexpr std::size_t req_destination_at = 96;
// A SIDR_REQ names its destination only in the private data of the IP addressing annex.
constexpr std::size_t sidr_ip_version_at = 41;
constexpr std::size_t sidr_destination_at = 60;

std::uint32_t number_at(const Mad& mad, std::size_t offset, std::size_t size) {
  std::uint32_t number = 0;
  for (const std::byte each : std::span(mad).subspan(offset, size))
    number = number << 8 | raw(each);
  return number;
}

Gid gid_at(const Mad& mad, std::size_t offset) {
  Gid gid;
  std::memcpy(gid.bytes.data(), &mad[offset], gid.bytes.size());
  return gid;
}

std::optional<Gid> sidr_destination(const Mad& mad) {
  const std::uint32_t ip_version = number_at(mad, sidr_ip_version_at, 1) >> 4;
  if (ip_version != 4 && ip_version != 6) return std::nullopt;
  Gid gid = gid_at(mad, sidr_destination_at);
  if (ip_version == 4) gid.bytes[10] = gid.bytes[11] = 0xff;
  return gid;
}

}  // namespace

std::optional<CmMessage> parse_cm(const Mad& mad) {
  if (raw(mad[class_at]) != cm_class || raw(mad[class_version_at]) != cm_class_version ||
      raw(mad[method_at]) != send_method) {
    return std::nullopt;
  }
  const auto attribute = static_cast<CmAttribute>(number_at(mad, attribute_at, 2));
  if (attribute < CmAttribute::req || attribute > CmAttribute::apr) return CmMessage{attribute};

  const CommId first{number_at(mad, first_id_at, 4)};
  switch (attribute) {
    case CmAttribute::req:
      return CmMessage{attribute, first, CommId::none, gid_at(mad, req_destination_at)};
    case CmAttribute::sidr_req:
      return CmMessage{attribute, first, CommId::none, sidr_destination(mad)};
    case CmAttribute::sidr_rep: return CmMessage{attribute, CommId::none, first};
    default: return CmMessage{attribute, first, CommId{number_at(mad, second_id_at, 4)}};
  }
}

}  // namespace verbena::mux
