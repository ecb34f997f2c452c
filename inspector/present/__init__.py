"""View models, and their forms as HTML, terminal text and JSON.

    MaskedThread -> NAME_view.py -> html/NAME_html.py and its template    the page and the report
                                 -> text/NAME_text.py                     the terminal

A view model is a frozen record, built by one function, that holds what is said and in which words. `html/` and `text/`
choose only layout, how much fits, and their own controls: a button on the page, a flag in the terminal. So a new view
is a new `NAME_view.py` here. `json_documents.py` spells out records instead, since scripts rely on its keys.
"""
