"""Every case, by subject. Listing them builds nothing, and needs only the packages of the tests."""

from . import (
    coupling,
    decoding,
    kernel_fits,
    linear_fits,
    losses,
    many_classes,
    models,
    naive_bayes,
    saving,
    serving,
    tables,
    validation,
)

SUBJECTS = {
    module.__name__.rpartition(".")[2]: list(module.cases())
    for module in (
        *(decoding, many_classes, coupling, losses),
        *(models, naive_bayes, tables, serving),
        *(linear_fits, kernel_fits, validation, saving),
    )
}
