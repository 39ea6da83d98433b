// The attention root: its problems, their legal schedules and the price of each.

#pragma once

#include "ridgeline/Target/Mainloop.h"

namespace ridgeline {

/// What a score function is known to do to the keys past `query + offset`.
struct Diagonal {
  Expr offset;
  /// Those keys weigh nothing in a row that has a score above this. May be minus infinity, in which
  /// case they never weigh anything.
  float ceiling = 0;
};

/// What a score function costs.
struct ScoreWork {
  /// For each score.
  double instructions = 0;
  /// Those that prepare a mask or a bias. A thread with several rows shares many of them.
  double maskInstructions = 0;
  /// The buffers that it reads, and their size in all.
  int inputs = 0;
  double bytes = 0;
  /// What it loads for each score, from the inputs that differ from query to query.
  double bytesPerScore = 0;
  /// How many loads those inputs take for each score, at the widest that their rows' alignment
  /// allows, and how many the other inputs take.
  double queryLoads = 0;
  double keyLoads = 0;
  /// Whether it may call a subroutine, as a division does.
  bool hasCalls = false;
};

/// Makes a problem that of `graph.paged_attention`. Its queries are then the tokens of all
/// sequences, its batch is the heads of the cache, and its keys are the most that a sequence can
/// have. `k` and `v` are those of the tokens.
struct Paging {
  Expr sequences = 1;
  /// Of the keys and values: the problem's type, or E4M3.
  ElementType storedType = ElementType::F16;
};

/// `softmax(scale * score(Q K^T)) V` for each batch and each head of a group, handed to an
/// epilogue. Operands have contiguous rows, and offsets and strides that are multiples of its
/// alignment and not negative. Any extent may be zero.
struct AttentionProblem {
  static constexpr int maxHeadSize = 256;

  /// Of the keys and values, outermost first. At most three.
  std::vector<Expr> batch;
  /// How many heads of queries share each batch of keys and values.
  int groups = 1;
  Expr queries = 1;
  Expr keys = 1;
  /// Multiples of 8, unless it is paged.
  int headSize = 0;
  int valueSize = 0;
  /// F16 or BF16, or F32 if it is paged.
  ElementType type = ElementType::F16;
  StridedView q, k, v;
  /// From one head of a group of queries to the next.
  Expr groupStride = 0;

  float scale = 1;
  std::optional<Diagonal> diagonal;
  ScoreWork score;
  /// Whether a row whose softmax is NaN gives zeros.
  bool zeroesNan = false;
  /// Global memory that the epilogue reads and writes for each element of the result.
  double epilogueBytes = 0;
  std::optional<Paging> paging;

  bool suitsTensorCores() const {
    return type != ElementType::F32 && headSize % 8 == 0 && valueSize % 8 == 0;
  }
  /// In elements.
  int getAlignment() const {
    if (suitsTensorCores())
      return 8;
    return type == ElementType::F32 && headSize % 4 == 0 && valueSize % 4 == 0 ? 4 : 1;
  }

  /// A mainloop's row `r` is query `r / groups` of the head `r % groups`.
  Expr getRows() const { return queries * groups; }
};

struct AttentionSchedule {
  /// `MmaSync`, `Wgmma` or `Tcgen05`, or `Fma` where tensor cores do not suit the problem.
  MatmulFamily family = MatmulFamily::MmaSync;
  /// A block computes tileRows rows, and consumes tileKeys keys in each step.
  int tileRows = 0;
  int tileKeys = 0;
  /// How many steps' keys and values shared memory holds.
  int stages = 0;
  /// The grid of computing warps. Those that split the keys merge their results at the end.
  int warpsRows = 1;
  int warpsKeys = 1;
  /// How many blocks share the keys of each tile. Fewer do when there are more tiles than typical.
  int splitKeys = 1;
  /// Of `Tcgen05`: how many in eight exponentials are polynomials on the FMA units.
  int polynomials = 0;

  /// How many adjacent keys one call of the score function takes. A thread that has a row to itself
  /// takes enough for its loads to fill sectors.
  int getScoreLanes() const { return family == MatmulFamily::Tcgen05 ? 16 : 2; }
  std::vector<ScheduleField> toFields() const;
};

/// Every schedule that computes `problem` over the whole range of its symbols. Never empty.
std::vector<AttentionSchedule> legalSchedules(const AttentionProblem &problem, const Gpu &gpu);

/// The predicted cost of a legal schedule at the typical dimensions.
Cost price(const AttentionProblem &problem, const AttentionSchedule &schedule, const Gpu &gpu);

/// The legal schedule with the lowest price.
AttentionSchedule chooseSchedule(const AttentionProblem &problem, const Gpu &gpu);

/// Describes the call for a legal schedule. Queries, keys and values are the operands A, B and V.
/// If the problem is paged, the caller adds an `rl::PagedSequences` and an `rl::PagedCache`.
/// Before the epilogue, the callee takes a function of this form:
///
///   Vec<float, lanes> score(int batch, int row, int key, int count, bool isInside,
///                           Vec<float, lanes> products)
///
/// `key` is a multiple of the schedule's score lanes, and `count` of the keys from there on exist.
/// `isInside` promises that none is past the diagonal. It may be called any number of times for the
/// same keys.
MainloopCall describeMainloop(const AttentionProblem &problem, const AttentionSchedule &schedule,
                              const Gpu &gpu);

} // namespace ridgeline
