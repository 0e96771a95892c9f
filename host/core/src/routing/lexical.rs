//! Lexical ranking of skills: BM25 with weighted fields, over stems, prefixes and bigrams.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use serde::Serialize;

use crate::routing::tokenizer;

/// Term frequency saturation. Higher than the usual value, since field weights multiply the frequencies.
const BM25_K1: f32 = 2.5;
/// The strength of document length normalization.
const BM25_B: f32 = 0.75;
/// Term weights, relative to an ordinary word.
const STOP_WORD_WEIGHT: f32 = 0.7;
const PREFIX_WEIGHT: f32 = 0.5;
const BIGRAM_WEIGHT: f32 = 0.3;
/// A single word with this weighted frequency in a skill makes a strong match.
const KEYWORD_WEIGHT: f32 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SkillField {
    /// The skill's id or name.
    Name,
    Tags,
    Description,
    Examples,
    /// The name or description of the skill's agent.
    Agent,
}

impl SkillField {
    const ALL: [Self; 5] = [Self::Name, Self::Tags, Self::Description, Self::Examples, Self::Agent];

    /// Returns the weighted frequency of a term that occurs in `count` texts of this field.
    fn compute_weight(self, count: u16) -> f32 {
        match self {
            _ if count == 0 => 0.0,
            Self::Name | Self::Tags => KEYWORD_WEIGHT,
            Self::Description | Self::Agent => 1.0,
            Self::Examples => count.into(),
        }
    }
}

/// The relevance of one skill to a message.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SkillMatch {
    pub score: f32,
    pub is_strong: bool,
}

/// The contribution of one term of a message to one skill's score.
#[derive(Clone, Debug, Serialize)]
pub struct TermScore {
    /// The indexed surface form: a word, a bigram, or a prefix followed by `*`.
    pub term: String,
    pub score: f32,
    pub fields: Vec<SkillField>,
}

#[derive(Default)]
struct Posting {
    skill_index: u32,
    score: f32,
    /// For each field, the number of texts that contain the term.
    counts: [u16; SkillField::ALL.len()],
    frequency: f32,
}

#[derive(Clone, Copy, PartialEq)]
enum TermKind {
    Word,
    StopWord,
    /// Matches what the stemmer misses: other languages, compounds and typos.
    Prefix,
    Bigram,
}

struct Term {
    surface_form: String,
    kind: TermKind,
    weight: f32,
    /// Sorted by skill index.
    postings: Vec<Posting>,
}

pub(super) struct LexicalIndex {
    skill_count: usize,
    terms: Vec<Term>,
    by_stem: HashMap<Box<str>, usize>,
    /// Stemming dominates the cost of a query, so a word is first looked up by its surface form.
    by_surface_form: HashMap<Box<str>, usize>,
    by_prefix: HashMap<Box<str>, usize>,
    by_bigram: HashMap<(usize, usize), usize>,
    /// The first two letters of every stem. A word that starts with other letters cannot match, and is not stemmed.
    stem_prefix_bitmap: [u32; 26],
    stemmer: Stemmer,
}

impl LexicalIndex {
    /// `skills` yields the texts of each skill.
    pub fn new(skills: impl Iterator<Item = Vec<(SkillField, String)>>) -> Self {
        let mut index = Self {
            skill_count: 0,
            terms: Vec::new(),
            by_stem: HashMap::new(),
            by_surface_form: HashMap::new(),
            by_prefix: HashMap::new(),
            by_bigram: HashMap::new(),
            stem_prefix_bitmap: [0; 26],
            stemmer: Stemmer::create(Algorithm::English),
        };
        for texts in skills {
            texts.iter().for_each(|(field, text)| index.add_text(*field, text));
            index.skill_count += 1;
        }
        index.compute_scores();
        index
    }

    fn add_text(&mut self, field: SkillField, text: &str) {
        let mut term_ids = Vec::new();
        let mut previous_term = None::<usize>;
        tokenizer::tokenize(text, |word| {
            let term = self.intern_word(word);
            term_ids.push(term);
            let terms = &mut self.terms;
            if let Some(prefix) = tokenizer::get_prefix(word) {
                let create_term = || push_term(terms, format!("{prefix}*"), TermKind::Prefix, PREFIX_WEIGHT);
                term_ids.push(*self.by_prefix.entry(prefix.into()).or_insert_with(create_term));
            }
            if let Some(previous_term) = previous_term.replace(term) {
                term_ids.push(*self.by_bigram.entry((previous_term, term)).or_insert_with(|| {
                    let weight = BIGRAM_WEIGHT * terms[previous_term].weight.midpoint(terms[term].weight);
                    push_term(terms, format!("{} {word}", terms[previous_term].surface_form), TermKind::Bigram, weight)
                }));
            }
        });
        term_ids.sort_unstable();
        term_ids.dedup();
        let skill_index = self.skill_count as u32;
        for term in term_ids {
            let postings = &mut self.terms[term].postings;
            let mut posting = postings.pop_if(|last| last.skill_index == skill_index).unwrap_or_default();
            posting.counts[field as usize] = posting.counts[field as usize].saturating_add(1);
            let frequency =
                SkillField::ALL.iter().zip(posting.counts).map(|(field, count)| field.compute_weight(count)).sum();
            postings.push(Posting { skill_index, frequency, ..posting });
        }
    }

    fn intern_word(&mut self, word: &str) -> usize {
        if let Some(term) = self.by_surface_form.get(word) {
            return *term;
        }
        let stem = self.stemmer.stem(word);
        if let Some((row, bit)) = get_bitmap_position(&stem) {
            self.stem_prefix_bitmap[row] |= bit;
        }
        let term = *self
            .by_stem
            .entry(stem.into())
            .or_insert_with(|| push_term(&mut self.terms, word.into(), TermKind::Word, 1.0));
        if tokenizer::is_stop_word(word) {
            self.terms[term].kind = TermKind::StopWord;
            self.terms[term].weight = STOP_WORD_WEIGHT;
        }
        self.by_surface_form.insert(word.into(), term);
        term
    }

    fn compute_scores(&mut self) {
        let skill_count = self.skill_count as f32;
        let mut lengths = vec![0.0; self.skill_count];
        for posting in self.terms.iter().flat_map(|term| &term.postings) {
            lengths[posting.skill_index as usize] += posting.frequency;
        }
        let average_length = lengths.iter().sum::<f32>() / skill_count;
        for term in &mut self.terms {
            // The document frequency is the perplexity of the term's distribution over skills, so that an incidental
            // occurrence in one skill barely weakens another skill's keyword.
            let total_frequency: f32 = term.postings.iter().map(|posting| posting.frequency).sum();
            let probabilities = term.postings.iter().map(|posting| posting.frequency / total_frequency);
            let document_frequency =
                probabilities.map(|probability| -probability * probability.ln()).sum::<f32>().exp();
            let inverse_document_frequency =
                ((skill_count - document_frequency + 0.5) / (document_frequency + 0.5)).ln_1p();
            for posting in &mut term.postings {
                let length_normalization =
                    BM25_K1 * (1.0 - BM25_B + BM25_B * lengths[posting.skill_index as usize] / average_length);
                posting.score = term.weight * inverse_document_frequency * posting.frequency * (BM25_K1 + 1.0)
                    / (posting.frequency + length_normalization);
            }
        }
    }

    fn find_term(&self, word: &str) -> Option<usize> {
        let find_by_stem = || {
            get_bitmap_position(word).filter(|(row, bit)| self.stem_prefix_bitmap[*row] & bit != 0)?;
            self.by_stem.get(&*self.stemmer.stem(word))
        };
        self.by_surface_form.get(word).or_else(find_by_stem).copied()
    }

    /// Returns the distinct indexed terms of `text`, and the total weight of its out-of-vocabulary words.
    fn look_up_terms(&self, text: &str) -> (impl Iterator<Item = &Term>, f32) {
        let mut term_ids = Vec::with_capacity(32);
        let mut previous_term = None;
        let mut unknown_weight = 0.0;
        tokenizer::tokenize(text, |word| {
            let term = self.find_term(word);
            term_ids.extend(term);
            term_ids.extend(tokenizer::get_prefix(word).and_then(|prefix| self.by_prefix.get(prefix)));
            term_ids.extend(
                std::mem::replace(&mut previous_term, term).zip(term).and_then(|bigram| self.by_bigram.get(&bigram)),
            );
            if term.is_none() {
                unknown_weight += if tokenizer::is_stop_word(word) { STOP_WORD_WEIGHT } else { 1.0 };
            }
        });
        term_ids.sort_unstable();
        term_ids.dedup();
        (term_ids.into_iter().map(|term| &self.terms[term]), unknown_weight)
    }

    /// Returns one match per skill. A match is strong if the message contains one of the skill's keywords or two of
    /// its other words, or if the skill contains most of the message's words.
    pub fn rank_skills(&self, text: &str) -> Vec<SkillMatch> {
        #[derive(Clone, Default)]
        struct ScoreAccumulator {
            score: f32,
            keyword_frequency: f32,
            covered_weight: f32,
        }

        let mut accumulators = vec![ScoreAccumulator::default(); self.skill_count];
        let (terms, mut total_weight) = self.look_up_terms(text);
        for term in terms {
            let term_coverage =
                if matches!(term.kind, TermKind::Word | TermKind::StopWord) { term.weight } else { 0.0 };
            total_weight += term_coverage;
            for posting in &term.postings {
                let accumulator = &mut accumulators[posting.skill_index as usize];
                accumulator.score += posting.score;
                accumulator.keyword_frequency += if term.kind == TermKind::Word { posting.frequency } else { 0.0 };
                accumulator.covered_weight += term_coverage;
            }
        }
        let is_strong = |accumulator: &ScoreAccumulator| {
            accumulator.keyword_frequency >= KEYWORD_WEIGHT || accumulator.covered_weight > total_weight * 0.51
        };
        accumulators
            .into_iter()
            .map(|accumulator| SkillMatch { score: accumulator.score, is_strong: is_strong(&accumulator) })
            .collect()
    }

    /// Returns the terms of `text` that contribute to one skill's score, highest score first.
    pub fn explain_score(&self, text: &str, skill_index: usize) -> Vec<TermScore> {
        let to_term_score = |term: &Term| {
            let posting = term.postings.iter().find(|posting| posting.skill_index as usize == skill_index)?;
            let fields = SkillField::ALL.into_iter().filter(|field| posting.counts[*field as usize] > 0).collect();
            Some(TermScore { term: term.surface_form.clone(), score: posting.score, fields })
        };
        let mut term_scores: Vec<_> = self.look_up_terms(text).0.filter_map(to_term_score).collect();
        term_scores.sort_by(|left, right| right.score.total_cmp(&left.score));
        term_scores
    }
}

fn push_term(terms: &mut Vec<Term>, surface_form: String, kind: TermKind, weight: f32) -> usize {
    terms.push(Term { surface_form, kind, weight, postings: Vec::new() });
    terms.len() - 1
}

/// Returns the row and bit mask of `word` in [`LexicalIndex::stem_prefix_bitmap`].
fn get_bitmap_position(word: &str) -> Option<(usize, u32)> {
    match word.as_bytes() {
        [first @ b'a'..=b'z', second @ b'a'..=b'z', ..] => Some((usize::from(first - b'a'), 1 << (second - b'a'))),
        _ => None,
    }
}
