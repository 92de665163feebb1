"""The tooltips: what each metric means, and which way is better."""

from secondguess.estimators import ESTIMATORS
from secondguess.saliency.methods import METHODS

HELP = {
    "batch_risk": (
        "Estimated without labels, with a 95% range that widens as the texts drift. Lower is better. No such estimate "
        "can see a change in what the right answer is. Click a point for its batch."
    ),
    "batch_rows": "Unfamiliar texts are unlike those that certified the gate. They are deferred at any confidence.",
    "caught": (
        "The share of the out-of-scope test rows that score above all but 5% of the test rows in scope. Higher is "
        "better."
    ),
    "shortlist": "Each deferred row comes with a few classes to choose among. A higher rate makes the list longer.",
    "shortlist_by_class": "Keep the rate for each true class. A class with few deferred rows is then on every list.",
    "hypothesis": (
        "All the conditions that you fill in must hold. Its rows are compared with the other rows of their classes. "
        "If you got the idea from these very errors, the test flatters it."
    ),
    "problem_map": "Texts with like words and meaning lie together. Only nearness counts; the axes mean nothing.",
    "atom_problems": "The problems on whose errors it fires far more often than on other rows.",
    "training_doubt": "The estimated chance that the label is wrong, going by the other training and analysed rows.",
    "accuracy": "The share of test rows that the model gets right. Higher is better.",
    "majority": "The accuracy of always answering the commonest class. The model should be well above it.",
    "exact_match": "The share of the test rows for which the model gives all their labels and no other.",
    "micro_f1": "The F1 of all the labels taken together, so that the common ones count most. 1 is perfect.",
    "f1": "The harmonic mean of precision and recall. 1 is perfect.",
    "label_threshold": "The probability from which the model gives this label.",
    "average_precision": "How well the probabilities rank the rows with this label first, whatever the threshold.",
    "macro_f1": (
        "The mean of the classes' F1 scores, so that a rare class counts as much as a common one. Higher is better."
    ),
    "sweep_grid": (
        "SUE's e-AURC at each penalty λ, number of atoms K and share of the calibration rows for the dictionary. Lower "
        "and darker is better. The frame marks the best on dev, and a dash a cell that the data is too small for."
    ),
    "sweep_scatter": "A point for each setting. Where they rise along a line, choosing on dev is a good guide.",
    "check": "Each line is a paired test on the same rows. Together they fail two equally good models at most 5% of "
    "the time. A problem is judged on the rows that had no part in choosing it. Click a line for its rows.",
    "tolerance": "The largest loss that is let pass, even where it is beyond chance.",
    "suite": "Every check of a later model fails if that model is wrong on this row.",
    "seeds": (
        "Runs on the same data count as seeds of one model if `train` made them from one base with the same options, "
        "or if their models' names are the same but for a part like seed7."
    ),
    "precision": "Of the rows predicted as this class, the share that are. Higher is better.",
    "recall": "Of the rows of this class, the share that the model finds. Higher is better.",
    "majority_recall": (
        "The recall of always answering the commonest class. The model should find the other classes too."
    ),
    "confidence": "The probability that the model gave its own prediction. It should be close to the accuracy.",
    "ece": (
        "Expected calibration error: the mean gap between confidence and accuracy, over 15 bins of equal width. "
        "Lower is better."
    ),
    "ece_floor": (
        "The ECE that a perfectly calibrated model would score on this many rows, by chance. An ECE near it cannot "
        "be improved."
    ),
    "brier": "The squared error of the probabilities, summed over classes, from 0 to 2. Lower is better.",
    "nll": (
        "Negative log-likelihood: the mean of −ln p(true class). It punishes confident errors hardest. Lower is better."
    ),
    "e_aurc": (
        "The area under the risk-coverage curve, less that of a perfect ranking. 0 means that every error comes "
        "last. Lower is better."
    ),
    "aurc": "The area under the risk-coverage curve: the error rate, averaged over all coverages. Lower is better.",
    "augrc": (
        "The area under the generalised curve: the share of all rows that are accepted errors, averaged over all "
        "coverages. Lower is better."
    ),
    "auroc": "The chance that an error is rated less certain than a correct row. 0.5 is chance. Higher is better.",
    "against_sr": (
        "Better or worse only if the 95% interval of the difference in e-AURC leaves out 0. It does not allow for "
        "how many estimators are compared."
    ),
    "coverage": "The share of rows that the model handles alone, most certain first. The rest go to a person.",
    "deferred": "Test rows whose uncertainty is above the threshold. Fewer means less work.",
    "errors_left": (
        "Wrong predictions that no person sees. Lower is better. Rows with the same score go together, so an "
        "estimator with many ties may accept fewer rows, or none."
    ),
    "risk": "The error rate among the rows that the model handles alone. Lower is better.",
    "threshold": (
        "Accept a prediction where its uncertainty is at most this. It describes these test rows, and is no "
        "guarantee for new ones."
    ),
    "estimators": "\n\n".join(f"**{estimator.name}**: {estimator.description}" for estimator in ESTIMATORS.values()),
    "methods": "\n\n".join(f"**{method.name}**: {method.description}" for method in METHODS.values()),
    "comprehensiveness": (
        "How far the prediction's probability falls when the top 1, 5, 10, 20 and 50% of the words are deleted, on "
        "average. Higher is better."
    ),
    "sufficiency": "How far it falls when only those top words are kept. Lower is better.",
    "plausibility": (
        "How well the map of the true class finds the words of the file's rationale, as average precision. Higher is "
        "better. It says that a map looks right to people, not that the model works so."
    ),
    "entropy": "How widely the positive scores are spread: 0 for one word, 1 for all alike. Lower is sparser.",
    "seconds": "The time that one map took, wherever it was computed. Lower is better.",
    "agreement": (
        "The rank correlation of two methods' scores for the words of a text, averaged over the sample. 1 is the same "
        "order, and 0 is no relation."
    ),
    "heads": (
        "In the last layer, each head's attention from the token that the classifier reads. What is not on words went "
        "to special tokens. The entropy is 0 for a head on one word, and 1 for an even spread: lower is sparser."
    ),
    "error_words": (
        "Words that are among the three strongest in the maps of errors, more often than the error rate explains. "
        "Click one to list the errors that contain it."
    ),
    "class_words": (
        "The words that are most often among the three strongest in the distilled maps of the rows with this "
        "prediction. Click one to list the rows that contain it."
    ),
    "class_error_words": (
        "Those of them whose rows are wrong more often than this class's other predictions, with the most such errors "
        "first. Click one to list the errors that contain it."
    ),
    "sides": (
        "The calibrated confidence is temperature-scaled, or TATU's own. Each side's maps explain its own prediction, "
        "and a method has one scale on both sides."
    ),
    "conditions": (
        "Each is a saliency method on a run. The texts are balanced by the first one's predictions. Keep Random, to "
        "see which raters tell it from the rest."
    ),
    "top_words": (
        "A sparse map gives its method away. With a number here, every map of a text highlights that many words, in "
        "the same shades."
    ),
    "pace": "The median time that an item was in view before its first answer. A second or two suggests no reading.",
    "tells_random": (
        "Whether this rater puts some condition above the random control, by more than their 95% interval. It "
        "should be yes. A no can also mean that the maps are no better than chance."
    ),
    "paired": (
        "Right of 0 favours the first condition. Blue intervals allow for other raters and other texts, and a rater's "
        "grey one for other texts. None allows for how many comparisons there are."
    ),
    "helpful": (
        "Each point is a map. A correlation near 1 means that raters like the maps that are true to the model, and one "
        "near 0 that they go by something else."
    ),
    "variants": (
        "**Raw**: the model's softmax.\n\n**Temperature-scaled**: the logits divided by one number, fitted on this "
        "run's calibration rows.\n\n**Head dropout**: the mean of samples with dropout in the head alone.\n\n"
        "**TATU**: the same at the temperature that a TATU model learned in training."
    ),
    "shifted_sets": (
        "Adversarial texts swap words for synonyms until this model's prediction flips. Shared ones come in equal "
        "parts from the attacks on several runs, and are the fair way to compare those."
    ),
    "movement": (
        "The dot is the median shifted text, and the line the middle half. An estimator that notices nothing stays "
        "on the grey band; further right is better. The error AUROC, clean and then shifted, says whether it still "
        "ranks the errors last: 0.5 is chance, and higher is better."
    ),
    "force": (
        "The embedding is a sum of a few numbered atoms. Red atoms go with correct predictions and push the score "
        "left; blue ones go with errors and push it right. The bars add up to the score. Click one to open its "
        "atom."
    ),
    "slices": (
        "Test rows by true class, by length, by atom and by each of the file's columns. A slice is weak if it has "
        "more errors than the other rows by an exact test, corrected for the number of slices tried (Holm, 5%). "
        "Slices overlap, and only the first three atoms are drawn."
    ),
    "atom": (
        "An atom is a direction in the model's embedding that many rows share. Each row uses a few, so the atoms' "
        "rows overlap."
    ),
    "atom_words": "The words whose presence goes most with the atom's weight. They describe it, and need not cause it.",
    "excess": "The errors of the atom's calibration rows, less what the overall rate would give. Lower is better.",
    "atom_rate": "On the dev and test rows, which the atom was not fitted on, with its 95% interval. Lower is better.",
    "confirmed": (
        "Whether the atom's dev and test rows have more errors than the others, by an exact test that is corrected "
        "for the number of atoms."
    ),
    "pmi": (
        "PMI is the log of how much more often the atom occurs with an outcome than by chance, on the calibration "
        "rows. 0 is neutral. With errors, lower is better."
    ),
    "layout": "PCA keeps large distances, and is instant. t-SNE keeps neighbours, and takes a while at first.",
    "neighbours": "The nearest rows by the cosine of their embeddings. If they have another label, doubt this one.",
    "verdicts": (
        "**E**: the label is right. **W**: the label is wrong. **A**: the text allows more than one label, and keeps "
        "the file's. A mark follows the row into every run that has it."
    ),
    "queue": (
        "Every fourth of the first 200 rows is a random test row on which the model agrees with the label. Without "
        "those, a review could only ever raise the accuracy."
    ),
    "doubt": "One minus the probability of the row's label. It orders the queue, and is not a calibrated chance.",
    "corrected": "Nothing is fitted again, and other pages and the gate keep to the file's labels.",
    "corrected_file": (
        "In a CSV, a text that a spreadsheet would run as a formula gains an apostrophe in front. The other formats "
        "keep every text exactly."
    ),
    "gate": (
        "Thresholds are proposed on the dev rows, and certified on the test rows by exact binomial tests that are "
        "corrected for their number. The file's own labels count, never reviewed ones."
    ),
    "gate_by": "Picking an estimator with the test results in view makes the test stricter, to allow for that choice.",
    "max_risk": "The error rate among the predictions that no person sees. Choose it for the task, before you look.",
    "automated": "Of the class's test rows, the share that no person sees. Higher means less work.",
    "max_missed": "Of the class's rows, the share that is accepted as another class. Lower is better.",
    "max_false_flags": "Of the other rows, the share that is accepted as this class. Lower is better.",
    "class_risk": "Of the accepted predictions of this class, the share that is wrong. Lower is better.",
}
