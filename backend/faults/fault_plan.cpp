#include "backend/faults/fault_plan.hpp"

namespace verbena {
namespace {

constexpr std::uint8_t most_tries = 8;

/// SplitMix64. Users keep seeds, so the numbers must not vary with the standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t roll() {
    std::uint64_t bits = state_ += 0x9e37'79b9'7f4a'7c15;
    bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
    bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
    return bits ^ bits >> 31;
  }

  Dice branch(std::uint64_t number) { return Dice(roll() + number); }
  bool chance(double share) { return static_cast<double>(roll() >> 11) * 0x1p-53 < share; }

 private:
  std::uint64_t state_;
};

}  // namespace

Fate fate_of(const FaultSettings& settings, std::uint64_t qp, std::uint64_t request) {
  Fate fate;
  if (request < settings.spared) return fate;
  // Each kind has rolls of its own, so that turning one on does not move the others.
  Dice dice = Dice(settings.seed).branch(qp).branch(request);
  fate.fails = dice.chance(settings.fail);
  const std::uint64_t delay = 1 + dice.roll() % settings.longest_delay.count();
  if (dice.chance(settings.delay)) fate.delay = std::chrono::microseconds(delay);
  while (fate.losses < most_tries && dice.chance(settings.drop)) ++fate.losses;
  return fate;
}

}  // namespace verbena
