openapi: 3.1.0
info: {title: Library, version: "1"}
paths:
  /books/{isbn}.json:
    get:
      operationId: getBook
      summary: Looks a book up by its ISBN.
      parameters:
        - name: isbn
          in: path
          required: true
          schema: {type: string, pattern: "^[0-9]{13}$"}
      responses:
        200:
          description: The book.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Book"}
    # Not a tool: it writes, and toolcar.toml does not select it.
    delete:
      operationId: withdrawBook
      responses:
        204: {description: Withdrawn.}
components:
  schemas:
    Book:
      type: object
      properties:
        title: {type: string}
        copies:
          type: array
          items:
            type: object
            properties:
              shelf: {type: string}
              on_loan: {type: boolean}
              borrower_email: {type: string}
