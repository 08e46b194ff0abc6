"""MAF's classes of variants, and other annotators' words for them."""

import re
from collections.abc import Iterable

# The most severe first. After each come its names in Sequence Ontology (as vcf2maf maps them) and in ANNOVAR.
_SYNONYMS = {
    "Nonsense_Mutation": "nonsense stop_gained stopgain stopgain_SNV",
    "Frame_Shift_Del": "frameshift_deletion",
    "Frame_Shift_Ins": "frameshift_insertion",
    "Frame_Shift": "frameshift_variant frameshift_substitution",
    "Splice_Site": "splice splicing splice_acceptor_variant splice_donor_variant transcript_ablation "
    "exon_loss_variant",
    "Translation_Start_Site": "start_lost startloss initiator_codon_variant",
    "Nonstop_Mutation": "nonstop stop_lost stoploss stoploss_SNV",
    "In_Frame_Del": "inframe_deletion disruptive_inframe_deletion conservative_inframe_deletion "
    "nonframeshift_deletion",
    "In_Frame_Ins": "inframe_insertion disruptive_inframe_insertion conservative_inframe_insertion "
    "nonframeshift_insertion",
    "Missense_Mutation": "missense missense_variant coding_sequence_variant conservative_missense_variant "
    "rare_amino_acid_variant nonsynonymous nonsynonymous_SNV non_synonymous_coding",
    "De_novo_Start_OutOfFrame": "",
    "De_novo_Start_InFrame": "",
    "Splice_Region": "splice_region_variant splice_donor_region_variant splice_donor_5th_base_variant "
    "splice_polypyrimidine_tract_variant",
    "Targeted_Region": "",
    "Unknown": "NA",
    "Silent": "silent_mutation synonymous synonymous_variant synonymous_SNV synonymous_coding "
    "stop_retained_variant start_retained_variant incomplete_terminal_codon_variant NMD_transcript_variant",
    "RNA": "lincRNA mature_miRNA_variant exon_variant non_coding_exon_variant nc_transcript_variant "
    "non_coding_transcript_exon_variant non_coding_transcript_variant ncRNA_exonic ncRNA_intronic "
    "ncRNA_splicing",
    "5'UTR": "5_prime_UTR_variant 5_prime_UTR_premature_start_codon_gain_variant UTR5",
    "3'UTR": "3_prime_UTR_variant UTR3",
    "Intron": "intronic intron_variant intragenic intragenic_variant transcript_amplification",
    "5'Flank": "upstream upstream_gene_variant",
    "3'Flank": "downstream downstream_gene_variant",
    "IGR": "intergenic intergenic_variant intergenic_region regulatory_region regulatory_region_variant "
    "TF_binding_site_variant",
}
CLASSES = tuple(_SYNONYMS)
# cBioPortal leaves these out when it loads a study.
NOT_COUNTED = CLASSES[CLASSES.index("Silent") :]
# Other annotators' spellings of those, by what they contain.
_HINTS = {
    "Silent": "silent|(?<!non)synonymous",
    "5'UTR": "(5|five).*utr|utr.*5",
    "3'UTR": "utr",
    "5'Flank": "(5|five).*flank|upstream",
    "3'Flank": "flank|downstream",
    "Intron": "^intron",
    "IGR": "intergenic",
    "RNA": "noncoding|(nc|mi)rna",
}


def _key(word: str) -> str:
    return re.sub(r"[\W_]", "", word.lower())


_BY_WORD = {_key(word): name for name, words in _SYNONYMS.items() for word in [name, *words.split()]}


def standard(word: str) -> str:
    """The MAF class for a word, or the most severe of several. A word that we do not know stays as it is."""
    known = [_BY_WORD[key] for part in re.split("[,;&|+]", word) if (key := _key(part)) in _BY_WORD]
    hinted = (name for name, hint in _HINTS.items() if re.search(hint, _key(word)))
    return min(known, key=CLASSES.index) if known else next(hinted, word or "Unknown")


def by_severity(classes: Iterable[str]) -> list[str]:
    """MAF's classes, and after them any others among these."""
    return [*CLASSES, *sorted(set(classes) - set(CLASSES))]
