// The names that corpora give their fields. No standard has them: these are the names in use, best first.
// They are in lower case and without separators, since `File Name`, `file_name` and `filename` are one name.

const names = (list: string): readonly string[] => list.split(/\s+/);

export const VOCABULARY = {
  audio: names(
    `audiofilepath audiopath wavpath wavfilename audiofilename audiofile wavfile path filepath audio wav filename file
     speech flac mp3 opus ogg audiobytes audiodata source`,
  ),
  id: names("segmentid utteranceid uttid id key utt"),
  text: names(
    `text sentence transcript transcription textnormalized normalizedtext rawtext rawtranscription textoriginal txt wrd
     words srctext tgttext target`,
  ),
  speaker: names("speaker speakerid spkid spk speakername clientid"),
  split: names("split"),
  start: names("start starttime begin begintime onset"),
  end: names("end endtime stop stoptime"),
  offset: names("offset"),
  duration: names("duration"),
  channel: names("channel channelselector"),
  /** It is the rate of an array of samples, and stays one of the corpus's own fields too. */
  rate: names("samplingrate samplerate sr"),
};

export type Role = keyof typeof VOCABULARY;

export const TIME_ROLES = ["start", "end", "offset", "duration"] as const;
export type TimeRole = (typeof TIME_ROLES)[number];

/** These often mean something else, such as the web site of a recording. They count only if the value names audio. */
export const DOUBTFUL_AUDIO = names("speech flac mp3 opus ogg source");

/**
 * In Parquet and Arrow, ids come from these columns alone, spelt exactly so but for case. Any other choice would change
 * ids that users have stored. GigaSpeech's `audio_id` names the long recording; in AMI it names the utterance.
 */
export const TYPED_IDS = {
  id: names("segment_id utterance_id utt_id id audio_id __key__ key"),
  bytes: names("audio wav speech flac mp3 opus ogg audio_bytes audio_data"),
  path: names("audio wav audio_path audio_filepath audio_file wav_path"),
  /** These name the audio, but are too common to show that a table is about audio. */
  fileName: names("path file file_name filename"),
};

/** How many of a unit make a second. The length of a sample depends on the recording, and a frame's is not known. */
export type Unit = number | "samples" | "frames";

const UNIT_WORDS: [Unit, string][] = [
  [1, "s sec secs second seconds"],
  [1e3, "ms msec msecs millis millisecond milliseconds"],
  [1e6, "us usec microseconds"],
  [1 / 60, "minute minutes"],
  ["samples", "sample samples"],
  ["frames", "frame frames"],
];

/** The words that may follow the name of a time, as in `start_ms` and `Start Time (in seconds)`. */
export const UNITS: ReadonlyMap<string, Unit> = new Map(
  UNIT_WORDS.flatMap(([unit, words]) => names(words).flatMap((word) => [[word, unit] as const, [`in${word}`, unit]])),
);

const TIME_WORDS = new Set(
  names("start begin beg end stop onset offset from to tmin tmax xmin xmax t0 t1 time timecode"),
);

export function plainName(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_()[\]-]/g, "");
}

/** Whether a name might be that of a place in a recording. */
export function soundsLikeTime(name: string): boolean {
  const words = name.replace(/(?<=[a-z])[A-Z]/g, " $&").toLowerCase();
  return words
    .split(/[^a-z\d]+/)
    .some((word) => TIME_WORDS.has(word) || /^(start|begin|end|stop)(time|pos)/.test(word));
}
