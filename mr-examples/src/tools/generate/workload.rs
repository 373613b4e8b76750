//! The records of each workload.

use fastrand::Rng;

use super::shape::{Keys, Shape, uniform, zipf};

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
pub enum Workload {
    /// 20 million orders, `id TAB pid TAB amount`, and 100,000 products, `pid TAB pname`
    #[value(alias = "map-join")]
    ReduceJoin,
    /// 20 million pairs of numbers
    SecondarySort,
    /// 5 million lines of 100 bytes that start with 10 random characters
    SortRecords,
    /// 10 million URLs with Zipf-distributed hosts, directories and pages
    SortUrls,
    /// 390 MB of words, Zipf-distributed over a million
    #[value(alias = "inverted-index")]
    WordCount,
    /// 2.5 million requests in Apache's combined log format, roughly in order of time
    Sessions,
    /// 4 million JSON Lines with the fields id, version and body
    Dedup,
    /// 10 million rows of `group TAB item TAB score`
    TopN,
    /// 10 million rows of `phone TAB up TAB down`
    Flow,
    /// 200,000 rows of `person:friend,friend,...`
    CommonFriends,
    /// 10 million edges, `from TAB to`
    Pagerank,
    /// 100,000 JSON Lines with the fields id and text; a fifth are edited copies of others
    NearDedup,
}

impl Workload {
    pub fn usual_records(self) -> u64 {
        match self {
            Workload::ReduceJoin | Workload::SecondarySort => 20_000_000,
            Workload::SortUrls | Workload::TopN | Workload::Flow | Workload::Pagerank => 10_000_000,
            Workload::SortRecords => 5_000_000,
            Workload::WordCount => 5_220_000,
            Workload::Dedup => 4_000_000,
            Workload::Sessions => 2_500_000,
            Workload::CommonFriends => 200_000,
            Workload::NearDedup => 100_000,
        }
    }

    fn usual_keys(self, records: u64) -> u64 {
        match self {
            Workload::ReduceJoin => records.min(100_000),
            Workload::SecondarySort | Workload::WordCount => 1_000_000,
            Workload::SortRecords => CODES,
            Workload::SortUrls => 100_000,
            Workload::Sessions | Workload::TopN => records / 25,
            Workload::Dedup => records / 4,
            Workload::Flow | Workload::Pagerank => records / 10,
            Workload::CommonFriends | Workload::NearDedup => records,
        }
    }

    pub fn is_join(self) -> bool {
        matches!(self, Workload::ReduceJoin)
    }
}

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
/// In byte order, so that codes sort as their keys do.
const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const CODE_LEN: u32 = 10;
const CODES: u64 = (DIGITS.len() as u64).pow(CODE_LEN);
const MAX_WORDS: u64 = 17;

pub struct Generator {
    workload: Workload,
    shape: Shape,
    records: u64,
    keys: Keys,
    seed: u64,
    rng: Rng,
}

impl Generator {
    pub fn new(workload: Workload, shape: Shape, records: u64, seed: u64) -> Generator {
        let draws = records * if matches!(workload, Workload::WordCount) { MAX_WORDS } else { 1 };
        let mut rng = Rng::with_seed(seed);
        let seed = rng.u64(..);
        let keys = Keys::new(shape, workload.usual_keys(records), draws, seed);
        Generator { workload, shape, records, keys, seed, rng }
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn keys(&self) -> u64 {
        self.keys.count
    }

    /// Estimated from a sample.
    pub fn mean_record_len(mut self) -> f64 {
        let (mut sample, mut count) = (Vec::new(), 0.0);
        while sample.len() < 1 << 20 {
            let index = self.rng.u64(..self.records);
            self.record(index, &mut sample);
            count += 1.0;
        }
        sample.len() as f64 / count
    }

    /// Appends the line of the product with this pid.
    pub fn product(&mut self, pid: u64, out: &mut Vec<u8>) {
        let mut line = Line { out, shape: &self.shape };
        let len = self.rng.u32(8..=17);
        line.number(pid).raw("\t").value(&mut self.rng, len).raw("\n");
    }

    /// Appends one line.
    pub fn record(&mut self, index: u64, out: &mut Vec<u8>) {
        let Generator { shape, keys, rng, .. } = self;
        let (records, seed) = (self.records, self.seed);
        let mut line = Line { out, shape };
        // Numbers that are the same wherever the same `key` asks for them.
        let rng_of = |key: u64| Rng::with_seed(Rng::with_seed(seed ^ key).u64(..));
        let signed =
            |n: u64, count: u64| n as i64 - if shape.negative { count as i64 / 2 } else { 0 };

        match self.workload {
            Workload::ReduceJoin => {
                let pid = keys.pick(index, rng, uniform);
                line.number(index + 1).raw("\t").number(pid).raw("\t").number(rng.u32(1..1000));
            }
            Workload::SecondarySort => {
                const SECONDS: u64 = 1_000_000_000;
                let first = keys.pick(index, rng, uniform);
                let second = match keys.rank(index) {
                    Some(rank) => (rank as f64 / records as f64 * SECONDS as f64) as u64,
                    None => rng.u64(..SECONDS),
                };
                line.number(signed(first, keys.count)).raw(" ").number(signed(second, SECONDS));
            }
            Workload::SortRecords => {
                let key = keys.pick(index, rng, uniform);
                line.prefix().code(key, keys.count).value(&mut rng_of(key), 89);
            }
            Workload::SortUrls => {
                let host = keys.pick(index, rng, zipf);
                // The whole line is sorted, so under a shape the key has to decide all of it.
                let is_shaped =
                    shape.keys.is_some() || shape.hot.is_some() || shape.order.is_some();
                let rng = if is_shaped { &mut rng_of(host) } else { rng };
                line.raw("https://www.").key(host, keys.count).raw(".com/");
                line.word(zipf(rng, 10_000)).raw("/").word(zipf(rng, 300_000)).raw(".html");
            }
            Workload::WordCount => {
                for place in 0..rng.u64(6..=MAX_WORDS) {
                    let word = keys.pick(index * MAX_WORDS + place, rng, zipf);
                    line.raw(if place == 0 { "" } else { " " }).key(word, keys.count);
                }
            }
            Workload::Sessions => {
                // Each seat is held by one client for a visit of about ten requests.
                const SEATS: u64 = 500;
                let client = keys.pick(index, rng, |rng, count| {
                    let seat = rng.u64(..SEATS);
                    rng_of((index / 10 + seat) / SEATS * SEATS + seat).u64(..count)
                });
                line.request(client, index, records, rng);
            }
            Workload::Dedup => {
                line.raw(r#"{"id":""#).prefix().code(keys.pick(index, rng, uniform), keys.count);
                line.raw(r#"","version":"#).number(signed(rng.u64(..1000), 1000));
                let len = rng.u32(30..=85);
                line.raw(r#","body":""#).value(rng, len).raw(r#""}"#);
            }
            Workload::TopN => {
                line.key(keys.pick(index, rng, uniform), keys.count).raw("\t");
                line.word(rng.u64(..1_000_000))
                    .raw("\t")
                    .number(signed(rng.u64(..100_000), 100_000));
            }
            Workload::Flow => {
                let phone = keys.pick(index, rng, uniform) * (1_000_000_000 / keys.count).max(1);
                line.number(13_000_000_000 + phone).raw("\t");
                line.number(rng.u32(..10_000)).raw("\t").number(rng.u32(..100_000));
            }
            Workload::CommonFriends => {
                // Friendship is mutual: neighbours always, and others nearby by a shared draw.
                let are_friends = |low: u64, high: u64| {
                    high - low == 1 || high > low && rng_of(low << 6 | (high - low)).u8(..8) == 0
                };
                let nearby = index.saturating_sub(32)..(index + 33).min(records);
                let mut friends: Vec<_> = nearby
                    .filter(|&other| are_friends(index.min(other), index.max(other)))
                    .collect();
                // The hot key is a person whom that share of the others list.
                let star = records / 2;
                if rng.f64() < shape.hot.unwrap_or(0.0) && index != star && !friends.contains(&star)
                {
                    friends.push(star);
                }
                line.key(index, records).raw(":");
                for (place, friend) in friends.into_iter().enumerate() {
                    line.raw(if place == 0 { "" } else { "," }).key(friend, records);
                }
            }
            Workload::Pagerank => {
                line.number(rng.u64(..keys.count)).raw("\t").number(keys.pick(index, rng, zipf));
            }
            Workload::NearDedup => {
                let original = keys.pick(index, rng, |rng, count| match rng.u8(..4) {
                    0 => uniform(rng, count),
                    _ => index % count,
                });
                let mut author = rng_of(original);
                // Or `--size` would depend on the length that the hot key happens to draw.
                let (words, is_hot) = (author.u32(100..1400), original == keys.count / 2);
                line.raw(r#"{"id":"#).number(index).raw(r#","text":""#);
                line.prose(if is_hot { 750 } else { words }, &mut author, rng).raw(r#""}"#);
            }
        }
        line.raw("\n");
    }
}

/// Appends the fields of one line.
struct Line<'a> {
    out: &'a mut Vec<u8>,
    shape: &'a Shape,
}

impl Line<'_> {
    fn raw(&mut self, text: &str) -> &mut Self {
        self.out.extend_from_slice(text.as_bytes());
        self
    }

    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    fn two_digits(&mut self, number: u64) -> &mut Self {
        self.number(number / 10).number(number % 10)
    }

    #[inline]
    fn letter(&mut self, letter: u8) {
        if self.shape.non_ascii {
            // U+4E00 and up, in the order of the letters.
            self.out.extend_from_slice(&[0xe4, 0xb8 + (letter >> 6), 0x80 + (letter & 63)]);
        } else {
            self.out.push(letter);
        }
    }

    fn prefix(&mut self) -> &mut Self {
        self.out.extend(LETTERS.iter().cycle().take(self.shape.prefix.into()));
        self
    }

    /// A text key: a word, or a code where the keys have to be in order.
    fn key(&mut self, key: u64, count: u64) -> &mut Self {
        self.prefix();
        if self.shape.order.is_some() { self.code(key, count) } else { self.word(key) }
    }

    /// Ten characters, spread evenly over all such codes.
    fn code(&mut self, key: u64, count: u64) -> &mut Self {
        let (number, base) = (key * (CODES / count), DIGITS.len() as u64);
        for place in (0..CODE_LEN).rev() {
            self.letter(DIGITS[(number / base.pow(place) % base) as usize]);
        }
        self
    }

    /// A word for each rank, longer for higher ones. Its consonants spell the rank, and up to two
    /// vowels follow each.
    fn word(&mut self, mut rank: u64) -> &mut Self {
        let mut vowels = Rng::with_seed(rank);
        loop {
            self.letter(b"tnsrhldcmfpgwbvkxjqz"[(rank % 20) as usize]);
            for _ in 0..vowels.u8(..3) {
                self.letter(b"aeiouy"[vowels.usize(..6)]);
            }
            let Some(rest) = (rank / 20).checked_sub(1) else { return self };
            rank = rest;
        }
    }

    fn value(&mut self, rng: &mut Rng, usual_len: u32) -> &mut Self {
        for _ in 0..self.shape.value_size.unwrap_or(usual_len) {
            self.letter(LETTERS[rng.usize(..LETTERS.len())]);
        }
        self
    }

    /// The sentences that `author` draws, for a string of JSON. `editor` replaces up to one word
    /// in 200.
    fn prose(&mut self, words: u32, author: &mut Rng, editor: &mut Rng) -> &mut Self {
        let edits = editor.u16(..330);
        for _ in 0..words {
            let word = zipf(author, 100_000);
            self.word(if editor.u16(..) < edits { editor.u64(..100_000) } else { word });
            self.raw(match author.u16(..1000) {
                0 => " — ",
                1..10 => r".\n\n",
                10..50 => ". The ",
                50..100 => ", ",
                _ => " ",
            });
        }
        self
    }

    /// A log of any length covers at most four weeks, at four requests a second or more.
    fn request(&mut self, client: u64, index: u64, records: u64, rng: &mut Rng) {
        const DAY: u64 = 86_400;
        let seconds_apart = f64::min(0.25, (28 * DAY - 10) as f64 / records as f64);
        let time = (index as f64 * seconds_apart) as u64 + rng.u64(..10);
        // An odd factor keeps the addresses distinct.
        let [a, b, c, d] = (client as u32 ^ 1 << 27).wrapping_mul(0x9e37_79b1).to_be_bytes();
        self.prefix().number(a).raw(".").number(b).raw(".").number(c).raw(".").number(d);
        self.raw(" - - [").two_digits(1 + time / DAY).raw("/Mar/2026");
        for part in [time / 3600 % 24, time / 60 % 60, time % 60] {
            self.raw(":").two_digits(part);
        }
        self.raw(" +0000] \"GET /").word(zipf(rng, 1000)).raw("/").word(zipf(rng, 100_000));
        self.raw(" HTTP/1.1\" ").number([200, 304, 404, 301, 500][zipf(rng, 5) as usize]);
        self.raw(" ").number(rng.u32(..50_000)).raw(" \"https://example.com/");
        self.word(zipf(rng, 1000)).raw("\" \"Mozilla/5.0 (").value(rng, 30).raw(")\"");
    }
}
