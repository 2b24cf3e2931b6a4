#include "engine/lane.h"

#include <algorithm>

#include "core/interrupt.h"

namespace speechtok {
namespace {

/// Another program may have held the memory only briefly. If it is still short, this costs one batch in so many.
constexpr int64_t kBatchesBeforeGrowing = 64;

// See Note [Urgent work].
constexpr std::chrono::seconds kQuietTime{10};
constexpr int64_t kSecondsBesideLive = 1;
constexpr int64_t kSecondsBesideShort = 10;
constexpr int64_t kMostShortBatchesInARow = 4;

}  // namespace

void Lane::run() {
  while (!stopping_) {
    if (jobs_.empty() && !take_job(/*wait=*/true)) continue;
    // Plan the batch only once it is this lane's turn, so that it includes all that was read while waiting.
    auto turn = replica_.take_turn();
    Plan batch = plan();
    if (!batch.entries.empty()) execute(batch, std::move(turn));
    std::erase_if(jobs_, [](const auto& job) { return job->chunks_left() == 0; });
  }
}

bool Lane::take_job(bool wait, std::optional<Urgency> only) {
  auto next = source_.next(wait, only);
  if (!next) return false;
  last_taken_.at(static_cast<size_t>(next->urgency())) = std::chrono::steady_clock::now();
  jobs_.push_back(std::move(next));
  return true;
}

void Lane::order_jobs() {
  for (const Urgency urgency : {Urgency::kLive, Urgency::kShort}) {
    int64_t frames = 0;
    // A job that is more than a batch counts as less, so that it keeps no shorter one out.
    for (const auto& job : jobs_) frames += job->urgency() == urgency ? std::min(job->frames(), batch_frames_ / 4) : 0;
    while (frames < batch_frames_ && take_job(/*wait=*/false, urgency)) frames += jobs_.back()->frames();
  }
  const auto rank = [](const auto& job) {
    return std::pair(job->urgency(), job->urgency() == Urgency::kShort ? job->chunks_left() : 0);
  };
  // The jobs are nearly in order already, and equal ones must keep theirs.
  for (auto job = jobs_.begin(); job != jobs_.end(); ++job) {
    std::rotate(std::ranges::upper_bound(jobs_.begin(), job, rank(*job), {}, rank), job, job + 1);
  }
  const Urgency first = jobs_.front()->urgency();
  if (first == Urgency::kLive) return;
  short_batches_in_a_row_ = first == Urgency::kShort ? short_batches_in_a_row_ + 1 : 0;
  if (short_batches_in_a_row_ <= kMostShortBatchesInARow) return;
  short_batches_in_a_row_ = 0;
  if (jobs_.back()->urgency() != Urgency::kBulk) take_job(/*wait=*/false, Urgency::kBulk);
  std::rotate(jobs_.begin(), jobs_.end() - 1, jobs_.end());
}

bool Lane::is_busy_with(Urgency urgency) const {
  const auto& last = last_taken_.at(static_cast<size_t>(urgency));
  return last && std::chrono::steady_clock::now() - *last < kQuietTime;
}

int64_t Lane::most_frames(Urgency urgency) const {
  const Model& model = replica_.model();
  const bool beside_live = urgency != Urgency::kLive && is_busy_with(Urgency::kLive);
  const bool beside_short = urgency == Urgency::kBulk && is_busy_with(Urgency::kShort);
  if (!(beside_live || beside_short) || !model.target.device.is_cpu() || !model.encoder) return batch_frames_;
  const EncoderTraits encoder = model.encoder->traits();
  const int64_t seconds = beside_live ? kSecondsBesideLive : kSecondsBesideShort;
  return std::clamp<int64_t>(seconds * encoder.sample_rate / std::max<int64_t>(1, encoder.hop), 1, batch_frames_);
}

bool Lane::gives_way(Urgency urgency) const {
  const auto has_just_come = [&](Urgency other) {
    return other < urgency && source_.has_ready(other) && !is_busy_with(other);
  };
  return has_just_come(Urgency::kLive) || has_just_come(Urgency::kShort);
}

// Chunks in order of urgency and arrival, until the next would not fit. It never waits to fill a batch: while one runs,
// the readers get ahead, so only the first of a corpus is small.
Lane::Plan Lane::plan() {
  order_jobs();
  const Urgency urgency = jobs_.front()->urgency();
  const int64_t most = most_frames(urgency);
  Plan batch;
  for (size_t index = 0; batch.frames < most; ++index) {
    if (index == jobs_.size() && !take_job(/*wait=*/false, urgency)) break;
    Job& job = *jobs_[index];
    // Less urgent work would make the batch take longer.
    if (job.urgency() > urgency) break;
    if (job.cancelled()) {
      job.fail({"ABORTED", "The work was aborted."});
      continue;
    }
    if (job.runs_alone && batch.chunks > 0) break;
    int64_t taken = 0;
    for (; taken < job.chunks_left(); ++taken, ++batch.chunks) {
      if (batch.chunks > 0 && batch.frames + job.frames_in_chunk(taken) > most) break;
      batch.frames += job.frames_in_chunk(taken);
    }
    if (taken > 0) batch.entries.push_back({&job, taken, {}, {}});
    if (taken < job.chunks_left() || job.runs_alone) break;
  }
  return batch;
}

void Lane::execute(Plan& batch, std::unique_lock<std::mutex> turn) {
  const Urgency urgency = batch.entries.front().job->urgency();
  const bool is_slow = replica_.model().target.device.is_cpu();
  bool has_given_way = false;
  const InterruptScope scope([&] {
    has_given_way = has_given_way || (is_slow && gives_way(urgency));
    return stopping_ || has_given_way ||
           std::ranges::all_of(batch.entries, [](const auto& entry) { return entry.job->cancelled(); });
  });
  try {
    const bool in_float32 = batch.entries.front().job->needs_float32();
    const c10::Event arrival = launch(in_float32 ? replica_.model_in_float32() : replica_.model(), batch.entries);
    turn.unlock();
    arrival.synchronize();
  } catch (...) {
    // An interrupted batch needs nothing: the next plan drops its jobs, or runs them again.
    if (!InterruptScope::interrupted()) recover(batch, Error::current());
    return;
  }
  for (auto& entry : batch.entries) {
    const bool in_fp16 = replica_.model().target.precision == Precision::kFp16 && !entry.job->needs_float32();
    if (in_fp16 && !entry.output.is_finite()) {
      entry.job->start_again_in_float32();
    } else {
      entry.job->complete(entry.chunks, entry.output, std::move(entry.continuation));
    }
  }
  if (++batches_since_change_ % kBatchesBeforeGrowing == 0)
    batch_frames_ = std::min(2 * batch_frames_, full_batch_frames_);
}

void Lane::recover(const Plan& batch, const Error& error) {
  if (error.code == "OUT_OF_MEMORY" && batch.chunks > 1) {
    batch_frames_ = batch.frames / 2;
    batches_since_change_ = 0;
  } else if (batch.entries.size() > 1) {
    for (const auto& entry : batch.entries) entry.job->runs_alone = true;
  } else {
    batch.entries.front().job->fail(error);
  }
}

}  // namespace speechtok
